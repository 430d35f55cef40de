random_programs = executable('random-programs',
  'buffer.c', 'collective.c', 'draw.c', 'element.c', 'epoch.c', 'main.c', 'region.c', 'requests.c',
  'shape.c', 'team.c', 'window.c', '../mpi/harness.c',
  include_directories: [public_headers, '../mpi'],
  dependencies: [mpich, threads])

# Name, seconds, and the arguments of the job. Calls are counted only under SHMLANE_REPORT, which
# some jobs leave out so that the uncounted path runs too.
counted = 'SHMLANE_REPORT=1'
random_jobs = [
  ['1 rank', 2, ['-n', '1', counted]],
  ['2 ranks', 7, ['-n', '2', counted]],
  ['2 ranks, lock-free baseline code', 4, ['-n', '2', 'SHMLANE_LOCKFREE=1', 'SHMLANE_ISA=baseline']],
  ['3 ranks', 7, ['-n', '3', counted]],
  ['3 ranks, checked', 4, ['-n', '3', counted, 'SHMLANE_CHECK=1']],
  ['4 ranks, reproducible', 5, ['-n', '4', 'SHMLANE_REPRODUCIBLE=1', 'SHMLANE_IO_URING=0']],
  ['7 ranks on two sockets', 9, ['-n', '7', counted, 'SHMLANE_TOPOLOGY=pack:2 l3:2 core:2 pu:1']],
  ['3 ranks on two nodes', 6, ['-n', '3', '--nodes', '2,1', '--cyclic', counted]],
]

seed = 0
foreach job : random_jobs
  seed += 1000000
  test('random programs on ' + job[0], find_program('../mpi/launch'),
    args: ['--preload', libshmlane, job[2], random_programs,
           '--seed', seed.to_string(), '--seconds', job[1].to_string()],
    suite: 'random', is_parallel: false, timeout: 150)
endforeach
