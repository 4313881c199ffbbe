dataplane_uses = [balance_dep, buffer_dep, egress_dep, fib_dep, telemetry_dep]
dataplane_dep = declare_dependency(
  link_with: static_library('weir_dataplane',
    'settings.cpp',
    include_directories: headers, dependencies: dataplane_uses),
  include_directories: headers, dependencies: dataplane_uses)
