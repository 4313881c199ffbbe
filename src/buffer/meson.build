buffer_uses = [base_dep]
buffer_dep = declare_dependency(
  link_with: static_library('weir_buffer',
    'plan.cpp',
    include_directories: headers, dependencies: buffer_uses),
  include_directories: headers, dependencies: buffer_uses)
