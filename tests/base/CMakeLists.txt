sallyport_unit_tests(base_tests sallyport_base values_test.cpp yaml_test.cpp)
sallyport_unit_tests(log_tests sallyport_log log_test.cpp)
