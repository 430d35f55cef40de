# One case for each fault that somebody else's test suite, or a review, found.
foreach name : ['collectives', 'communicators', 'exchanges', 'types', 'windows']
  test('regressions in ' + name, launch,
    args: ['-n', '3', '--preload', libshmlane, 'SHMLANE_REPORT=1', 'SHMLANE_CROWDED=1',
           executable('regressions-' + name, name + '.c', dependencies: mpi_test_support)],
    suite: 'mpi', is_parallel: false, timeout: 0)
endforeach
