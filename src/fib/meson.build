fib_uses = [wire_dep]
fib_dep = declare_dependency(
  link_with: static_library('weir_fib',
    'settings.cpp',
    include_directories: headers, dependencies: fib_uses),
  include_directories: headers, dependencies: fib_uses)
