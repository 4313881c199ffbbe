report_dep = control_dep
