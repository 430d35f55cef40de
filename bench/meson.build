# The executable is declared at the top, so that it lands beside the library.
jansson = dependency('jansson', version: '>= 2.11')
openmp = dependency('openmp', required: false)
bench_headers = include_directories('.')

# Saved results, which need no MPI.
bench_results_sources = files('common.c', 'compare.c', 'files.c', 'json.c', 'plot.c', 'results.c',
  'table.c')

bench_sources = bench_results_sources + files(
  'main.c', 'options.c', 'progress.c', 'sizes.c',
  'library.c', 'machine.c', 'measure.c', 'run.c', 'side.c', 'team.c', 'tune.c', 'tuning_file.c',
  'collectives.c', 'floors.c', 'forwarded.c', 'messages.c', 'operation.c', 'rma.c',
  'rma_fixtures.c', 'linked_indexed.c', 'linked_threads.c', 'linked_windows.c',
  'exchanges.c', 'forms.c', 'issue.c', 'layouts.c', 'types.c', 'vector.c', 'window.c',
  'sweep/cases.c', 'sweep/collectives.c', 'sweep/data.c', 'sweep/messages.c', 'sweep/objects.c',
  'sweep/sweep.c', 'sweep/windows.c',
  '../coll/algorithms.c', '../coll/tuning.c')

# Under any prefix but the system's, the loader may not find the library by itself.
bench_rpath = get_option('prefix') == '/usr' ? '' : get_option('prefix') / get_option('libdir')
