control_uses = [dataplane_dep]
control_dep = declare_dependency(
  link_with: static_library('weir_control',
    'advert.cpp',
    'fabric.cpp',
    'global_balance.cpp',
    'icmp.cpp',
    'listings.cpp',
    'lldp_advert.cpp',
    'lldp_agent.cpp',
    'lldp_sender.cpp',
    'loss_monitor.cpp',
    'neighbor_cache.cpp',
    'neighbor_protocol.cpp',
    'path_weights.cpp',
    'slow_path.cpp',
    'switch.cpp',
    include_directories: headers, dependencies: control_uses, override_options: ['optimization=2']),
  include_directories: headers, dependencies: control_uses)
