sallyport_unit_tests(jail_tests runner_qualify host_test.cpp outputs_test.cpp plan_test.cpp)
