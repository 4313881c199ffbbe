fs = import('fs')
configure_file(input: 'dashboard/assets.h.in', output: 'assets.h', configuration: {
  'html': fs.read('dashboard/page.html'),
  'css': fs.read('dashboard/style.css'),
  'js': fs.read('dashboard/script.js'),
})

report_uses = [control_dep]
report_dep = declare_dependency(
  link_with: static_library('weir_report',
    'fabric_diagnoses.cpp',
    'fabric_tables.cpp',
    'fabric_yaml.cpp',
    'findings.cpp',
    'html.cpp',
    'ipfix.cpp',
    'json.cpp',
    'lldp_diagnoses.cpp',
    'lldp_tables.cpp',
    'kernel_tables.cpp',
    'metrics.cpp',
    'monitor.cpp',
    'output_file.cpp',
    'path_groups.cpp',
    'pause_diagnoses.cpp',
    'port_tables.cpp',
    'report.cpp',
    'settings_text.cpp',
    'summary.cpp',
    'table.cpp',
    'topics.cpp',
    'traffic_diagnoses.cpp',
    'view.cpp',
    include_directories: headers, override_options: cold_code,
    dependencies: report_uses + [dependency('nlohmann_json', include_type: 'system')]),
  include_directories: headers, dependencies: report_uses)
