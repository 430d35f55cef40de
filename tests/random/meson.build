random_sources = files(
  'buffer.c', 'collective.c', 'draw.c', 'element.c', 'epoch.c', 'exchange.c', 'main.c',
  'message.c', 'region.c', 'requests.c', 'shape.c', 'team.c', 'window.c')
random_programs = executable('random-programs', random_sources, '../mpi/harness.c',
  '../mpi/support/arguments.c', '../mpi/support/pattern.c', '../mpi/support/topology.c',
  include_directories: [public_headers, '../mpi'],
  dependencies: [mpich, threads], c_args: plain_code)

# Name, number of programs, and the arguments of the job. The work is fixed, so that every machine
# runs the same seeds. Calls are counted only under SHMLANE_REPORT, which some jobs leave out so that
# the uncounted path runs too.
counted = 'SHMLANE_REPORT=1'
random_jobs = [
  ['1 rank', 5, ['-n', '1', counted]],
  ['2 ranks', 16, ['-n', '2', counted]],
  ['2 ranks, lock-free baseline code', 10, ['-n', '2', 'SHMLANE_LOCKFREE=1', 'SHMLANE_ISA=baseline']],
  ['3 ranks', 10, ['-n', '3', counted]],
  ['3 ranks, checked', 6, ['-n', '3', counted, 'SHMLANE_CHECK=1']],
  ['4 ranks, reproducible', 6, ['-n', '4', 'SHMLANE_REPRODUCIBLE=1', 'SHMLANE_IO_URING=0']],
  ['7 ranks on two sockets', 4, ['-n', '7', counted, 'SHMLANE_TOPOLOGY=pack:2 l3:2 core:2 pu:1']],
  ['3 ranks on two nodes', 9, ['-n', '3', '--nodes', '2,1', '--cyclic', counted]],
  ['5 ranks on two nodes', 3, ['-n', '5', '--nodes', '3,2', '--cyclic', counted]],
  ['3 ranks, not crowded, small caches', 3, ['-n', '3', counted, not_crowded, small_caches]],
  ['4 ranks, not crowded, large caches', 2, ['-n', '4', not_crowded, large_caches]],
  ['9 ranks, not crowded', 1, ['-n', '9', counted, not_crowded]],
  ['2 ranks, with messages of the host', 4, ['-n', '2', counted, host_messages]],
]

# The sanitizers have time for only these.
brief_jobs = ['3 ranks, checked', '3 ranks, not crowded, small caches', '2 ranks, with messages of the host']

seed = 0
foreach job : random_jobs
  seed += 1000000
  test('random programs on ' + job[0], find_program('../mpi/launch'),
    args: ['--preload', libshmlane, job[2], random_programs,
           '--seed', seed.to_string(), '--programs', job[1].to_string()],
    suite: job[0] in brief_jobs ? 'random' : ['random', 'stress'],
    is_parallel: false, timeout: 0)
endforeach
