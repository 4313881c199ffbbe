control_uses = [dataplane_dep]
control_dep = declare_dependency(
  link_with: static_library('weir_control',
    'icmp.cpp',
    'listings.cpp',
    'neighbor_cache.cpp',
    'neighbor_protocol.cpp',
    'slow_path.cpp',
    'switch.cpp',
    include_directories: headers, dependencies: control_uses),
  include_directories: headers, dependencies: control_uses)
