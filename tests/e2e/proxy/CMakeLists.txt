sallyport_lab_tests(test_limits.py test_operations.py test_redirects.py test_refusals.py test_traffic.py)
