suites += {'report': {'sources': files('report_test.cpp'), 'uses': [report_dep]}}
