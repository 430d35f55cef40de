if meson.is_subproject() or not get_option('tests')
  subdir_done()
endif

subdir('structure')
subdir('unit')
subdir('exports')
subdir('mpi')
subdir('regressions')
subdir('linked')
subdir('languages')
subdir('random')
subdir('bench')
subdir('model')
