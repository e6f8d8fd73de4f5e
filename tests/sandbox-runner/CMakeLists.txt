sallyport_unit_tests(jail_tests sallyport_runner host_test.cpp outputs_test.cpp plan_test.cpp)
