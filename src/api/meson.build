api_dep = report_dep
