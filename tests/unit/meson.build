# The layers below pmpi/, without MPI.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  warning('cmocka is missing, so there are no unit tests')
  subdir_done()
endif

unit_support = static_library('support', 'unit.c', 'ranks.c', 'cases.c', '../../pmpi/core/settings.c',
  '../../tools/speedup.c', dependencies: [layers_dep, cmocka, libm])

foreach name : ['arena', 'machine', 'waiting', 'death', 'privacy', 'kernels', 'layout', 'gate', 'lock',
    'fence', 'helper', 'mailbox', 'batch', 'long_access', 'regions', 'topology', 'collectives', 'nbc_log', 'settings',
    'match', 'biased_lock', 'messages', 'packing', 'exchanges', 'fill', 'huge', 'speedup', 'repeats']
  test(name,
    executable(name, name + '.c', link_with: unit_support, dependencies: [layers_dep, cmocka],
      link_args: '-Wl,--wrap=mmap64', # see ranks.c
      override_options: 'optimization=1'),
    suite: 'unit', timeout: 120, env: {'UNIT_SOURCES': meson.current_source_dir()})
endforeach
