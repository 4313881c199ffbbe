dataplane_uses = [balance_dep, buffer_dep, egress_dep, fib_dep, telemetry_dep]
dataplane_dep = declare_dependency(
  link_with: static_library('weir_dataplane',
    'admission.cpp',
    'dataplane.cpp',
    'disposal.cpp',
    'health.cpp',
    'host_traffic.cpp',
    'ingress.cpp',
    'pausing.cpp',
    'policy.cpp',
    'rules.cpp',
    'settings.cpp',
    'slow_path.cpp',
    'snapshot.cpp',
    'transmit.cpp',
    'tunnel.cpp',
    'waiting_room.cpp',
    'worker.cpp',
    # The vectoriser pairs up scalar counters at a loss.
    cpp_args: ['-fno-tree-slp-vectorize', '-Wno-psabi'],
    include_directories: headers, dependencies: dataplane_uses),
  include_directories: headers, dependencies: dataplane_uses)
