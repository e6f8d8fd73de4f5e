sallyport_lab_tests(test_broker.py test_cleanup.py test_files.py test_isolation.py test_network.py test_qualify.py
                    test_quotas.py test_tools.py)
