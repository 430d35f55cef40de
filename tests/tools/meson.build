# What the launcher and the library tell a user, read as the user would.
plain_program = executable('program', 'program.c', dependencies: mpich, c_args: plain_code)
timed = executable('timed', 'timed.c', dependencies: [mpich, threads], c_args: plain_code)
io_profiler = shared_module('io_profiler', 'io_profiler.c', dependencies: mpich)

foreach name : ['report', 'try', 'info', 'mixed', 'absent', 'namespaces', 'memcheck']
  test('tools-' + name, find_program(name + '.sh'), suite: 'tools', timeout: 300,
    env: {'LAUNCHER': launcher.full_path(), 'LIBRARY': libshmlane.full_path(),
          'PROGRAM': plain_program.full_path(), 'TIMED': timed.full_path(),
          'IO_PROFILER': io_profiler.full_path()},
    depends: [launcher, libshmlane, plain_program, timed, io_profiler], is_parallel: name == 'info')
endforeach
