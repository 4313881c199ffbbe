catch_main = static_library('catch_main', 'support/catch_main.cpp',
  override_options: ['optimization=0'])
catch_dep = declare_dependency(link_with: catch_main, include_directories: '.',
  compile_args: '-DCATCH_CONFIG_FAST_COMPILE')

# Each folder's meson.build adds {'name': {'sources': files(...), 'uses': [deps]}} to this.
suites = {}

foreach name, suite : suites
  test(name,
    executable(name + '_test', suite['sources'], dependencies: [catch_dep] + suite['uses'],
      override_options: ['optimization=0']),
    workdir: meson.project_source_root(), timeout: 300)
endforeach
