if meson.is_subproject() or not get_option('tests')
  subdir_done()
endif

# tests/hosts/run takes built tests to an older host.
if cc.get_define('MPI_VERSION', prefix: '#include <mpi.h>', dependencies: mpich).to_int() < 4
  message('The tests need the mpi.h of MPICH 4, and are left out')
  subdir_done()
endif

subdir('structure')
subdir('unit')
subdir('exports')
subdir('mpi')
subdir('tools')
subdir('regressions')
subdir('linked')
subdir('languages')
subdir('random')
subdir('bench')
subdir('model')
subdir('hosts')
