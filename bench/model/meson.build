# The executable is declared at the top, so that it lands beside the library.
model_main = files('main.c')
model_dep = declare_dependency(include_directories: include_directories('.'),
  dependencies: layers_dep,
  link_with: static_library('model', 'exchange.c', 'machine.c', 'schedule.c', 'script.c',
    'simulate.c', 'tree.c', dependencies: layers_dep))
