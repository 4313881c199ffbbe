catch_main = static_library('catch_main', 'support/catch_main.cpp',
  override_options: ['optimization=0'])
catch_dep = declare_dependency(link_with: catch_main, include_directories: '.',
  compile_args: '-DCATCH_CONFIG_FAST_COMPILE')

subdir('support')
subdir('fuzz')

# The core's suites. A driver's folder adds {'name': {'sources': files(...), 'uses': [deps]}}.
suites = {
  'core': {
    'sources': files(
      'wire/plain_test.cpp',
      'wire/wire_test.cpp',
      'buffer/buffer_test.cpp',
      'egress/pause_test.cpp',
      'egress/queues_test.cpp',
      'balance/balance_test.cpp',
      'dataplane/bridge_test.cpp',
      'dataplane/driver_test.cpp',
      'dataplane/property_test.cpp',
      'dataplane/workers_test.cpp',
      'control/lldp_test.cpp',
      'control/host_stack_test.cpp',
      'control/neighbors_test.cpp',
      'control/router_test.cpp'),
    'uses': [support_dep]},
  'threads': {'sources': files('dataplane/threads_test.cpp'), 'uses': [support_dep, threads_dep]},
  'fib': {
    'sources': files('fib/route_trie_test.cpp'),
    'uses': [fib_dep, dependency('libdpdk', include_type: 'system')]},
}
subdir('host')
subdir('os')
subdir('dpdk')

subdir('telemetry')
subdir('report')

foreach name, suite : suites
  test(name,
    executable(name + '_test', suite['sources'], dependencies: [catch_dep] + suite['uses'],
      override_options: ['optimization=0']),
    workdir: meson.project_source_root(), timeout: 300)
endforeach
