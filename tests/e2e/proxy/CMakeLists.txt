set(threaded test_abuse.py test_broker.py test_control.py test_operations.py test_traffic.py)
sallyport_lab_tests(${threaded} test_chaining.py test_clients.py test_commands.py test_differential.py test_limits.py
                    test_redirects.py test_refusals.py)
list(TRANSFORM threaded PREPEND e2e/proxy/)
set_tests_properties(${threaded} PROPERTIES LABELS "lab;threads")
sallyport_lab_tests(test_dns.py test_rule_limits.py)
