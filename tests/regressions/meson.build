# One case for each fault that somebody else's test suite, or a review, found.
foreach name : ['collectives', 'communicators', 'exchanges', 'files', 'messages', 'progress', 'types',
                'windows']
  program = executable('regressions-' + name, name + '.c', dependencies: mpi_test_support)
  variants = {'': []}
  if name in ['communicators', 'windows']
    variants += {', with messages of the host': [host_messages]}
  elif name in ['exchanges', 'files']
    variants += {', with collectives of the host': [host_collectives]}
  endif
  foreach variant, settings : variants
    test('regressions in ' + name + variant, launch,
      args: ['-n', '3', '--preload', libshmlane, 'SHMLANE_REPORT=1', 'SHMLANE_CROWDED=1', settings,
             program],
      suite: 'mpi', is_parallel: false, timeout: 0)
  endforeach
endforeach
