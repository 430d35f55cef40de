# What the launcher and the library tell a user, read as the user would.
plain_program = executable('program', 'program.c', dependencies: mpich, c_args: plain_code)

foreach name : ['try', 'info', 'mixed', 'absent', 'namespaces']
  test('tools-' + name, find_program(name + '.sh'), suite: 'tools', timeout: 300,
    env: {'LAUNCHER': launcher.full_path(), 'LIBRARY': libshmlane.full_path(),
          'PROGRAM': plain_program.full_path()},
    depends: [launcher, libshmlane, plain_program], is_parallel: name == 'info')
endforeach
