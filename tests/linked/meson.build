# shmlane.h, from programs that link the library.
linked_sources = files(
  'main.c', 'indexed.c', 'queries.c', 'reductions.c', 'threads.c', 'types.c', 'user_ops.c',
  'windows.c')
test_linked = executable('test-linked', linked_sources,
  dependencies: [shmlane_dep, mpi_test_support])

everything = ['windows', 'user-ops', 'reductions', 'types', 'threads', 'queries']
# name: [ranks, options and settings, groups]
linked_jobs = {
  'on 1 rank': [1, [], everything + ['indexed']],
  'on 2 ranks': [2, [], everything + ['race']],
  'on 3 ranks, counted': [3, ['SHMLANE_REPORT=1'], everything],
  'on 2 ranks, checked': [2, ['SHMLANE_CHECK=1'], everything],
  'with messages of the host': [2, [host_messages], ['windows', 'queries']],
  'baseline loops': [1, ['SHMLANE_ISA=baseline'], ['indexed']],
  'funneled': [2, ['TEST_LEVEL=funneled'], ['windows', 'threads']],
  'serialized': [2, ['TEST_LEVEL=serialized'], ['threads']],
  'nodes of 2 and 1': [3, ['--nodes', '2,1', '--cyclic'], everything],
  'nodes of 3 and 1': [4, ['--nodes', '3,1'], ['reductions']],
  'nodes of 1 and 1': [2, ['--nodes', '1,1'], ['reductions', 'types', 'threads']],
  'standing aside': [2, ['SHMLANE_DISABLE=all', 'TEST_HOST_ONLY=1', 'TEST_LEVEL=funneled'],
                     ['standing-aside', 'types', 'indexed', 'threads']],
  'user ops race on 8 ranks': [8, [], ['race']],
}
foreach name, job : linked_jobs
  test('linked, ' + name, launch, args: ['-n', job[0].to_string(), job[1], test_linked, job[2]],
    suite: job[0] > 4 ? ['linked', 'stress'] : 'linked', is_parallel: false, timeout: 0)
endforeach

if add_languages('cpp', required: false, native: false)
  test('linked, from C++', launch,
    args: ['-n', '1', executable('test-linked-cplusplus', 'cplusplus.cpp', dependencies: shmlane_dep,
                                 cpp_args: ['-Wshadow', '-Wpedantic'])],
    suite: 'linked', is_parallel: false, timeout: 0)
endif

# Each example checks its own result.
foreach name : ['column_sum', 'indexed_sum', 'node_counter', 'quaternions', 'thread_sums', 'wide_types']
  example = executable('example-' + name, '../../examples' / name + '.c',
    dependencies: [shmlane_dep, threads])
  test('example ' + name, launch, args: ['-n', '2', example],
    suite: 'linked', is_parallel: false, timeout: 0)
endforeach
