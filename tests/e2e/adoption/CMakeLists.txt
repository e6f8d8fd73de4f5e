sallyport_lab_tests(test_import.py test_review.py test_schema.py)
