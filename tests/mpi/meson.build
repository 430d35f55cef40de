# Real jobs: plain MPI programs, with the library preloaded. harness.h lists their switches.
launch = find_program('launch')
expect = find_program('expect')

# The sanitizers are there for the library. They would spend most of their time in these programs,
# which check every byte.
plain_code = get_option('b_sanitize') == 'none' ? [] : ['-O2', '-fno-sanitize=all']

mpi_support_sources = files(
  'harness.c', 'support/arguments.c', 'support/elements.c', 'support/layouts.c',
  'support/pattern.c', 'support/system.c', 'support/topology.c', 'support/workload.c')
mpi_test_support = declare_dependency(
  link_with: static_library('mpi-test-support', mpi_support_sources,
    include_directories: public_headers, dependencies: mpich, c_args: plain_code),
  include_directories: [include_directories('.'), public_headers],
  dependencies: [mpich, threads, dl, libm])

mpi_programs = {}
mpi_sources = {}
foreach name, parts : {
  'windows': ['main', 'flavours', 'transfers', 'accumulates', 'derived_types', 'synchronization',
              'progress', 'errors', 'objects', 'own_memory', 'load'],
  'collectives': ['main', 'operands', 'issue', 'model', 'requests', 'blocking', 'types', 'algorithms',
                  'nonblocking', 'overlap', 'persistent', 'communicators', 'errors', 'nodes', 'huge', 'pairs',
                  'whole', 'spilling'],
  'exchanges': ['main', 'shapes', 'blocks', 'buffers', 'run', 'lengths', 'layouts', 'neighbours',
                'requests', 'progress', 'communicators', 'algorithms', 'errors', 'mismatches',
                'habits', 'huge'],
  'messages': ['main', 'ways', 'modes', 'order', 'types', 'communicators', 'errors', 'probes',
               'requests', 'exchanges', 'load', 'progress'],
}
  sources = []
  foreach part : parts
    sources += name / part + '.c'
  endforeach
  mpi_sources += {name: files(sources)}
  mpi_programs += {name: executable('test-' + name, sources, dependencies: mpi_test_support,
    c_args: plain_code)}
endforeach
foreach name : ['counted', 'death', 'early_fence', 'footprint', 'fork', 'host_algorithm', 'helper', 'host_extensions',
    'lifecycle',
    'limits', 'live', 'memory', 'progress', 'releases', 'restricted', 'reuse', 'scarce', 'splits', 'start_up',
    'waiting', 'window_growth',
    'yielding']
  mpi_sources += {name: files('process' / name + '.c')}
  mpi_programs += {name: executable('test-' + name, mpi_sources[name],
    dependencies: mpi_test_support, c_args: plain_code)}
endforeach

# Counting calls lets a test assert that each was served, but is not the path that users run.
counted = 'SHMLANE_REPORT=1'
threaded = 'TEST_THREADS=1'
# UCX's cache of registrations makes the host round a window's base down.
standing_aside = [counted, 'SHMLANE_DISABLE=all', 'TEST_HOST_ONLY=1', 'UCX_RCACHE_ENABLE=n']
rma = ['transfers', 'accumulates', 'derived-types', 'synchronization', 'progress', 'errors',
       'objects', 'own-memory']
coll = ['blocking', 'types', 'nonblocking', 'overlap', 'persistent', 'communicators', 'errors']
p2p = ['modes', 'order', 'types', 'errors', 'probes', 'requests', 'exchanges']
moves = ['lengths', 'layouts', 'neighbours', 'requests', 'communicators']
two_packages = 'SHMLANE_TOPOLOGY=pack:2 l3:3 core:3 pu:1'
four_numa_nodes = 'SHMLANE_TOPOLOGY=pack:2 numa:2 l3:1 core:2 pu:2'
# The length of a chunk follows the size of the L2.
small_caches = 'SHMLANE_TOPOLOGY=pack:1 l3:1 l2:9(size=256kB) core:1 pu:1'
large_caches = 'SHMLANE_TOPOLOGY=pack:1 l3:1 l2:9(size=2MB) core:1 pu:1'
# The path of a node that has a core for each rank, whatever this machine has.
not_crowded = 'SHMLANE_CROWDED=0'
crowded = 'SHMLANE_CROWDED=1'
# For the cases that need messages and requests of the host's.
host_messages = 'SHMLANE_DISABLE=p2p'
host_collectives = 'SHMLANE_DISABLE=coll,nbc'
only_windows = 'SHMLANE_DISABLE=p2p,coll,nbc'
host_blocking_calls = 'SHMLANE_DISABLE=p2p,coll'
host_rows = 'SHMLANE_TUNING=' + meson.current_source_dir() / 'tuning-with-host'
# A stream takes one of the host's channels, of which it has none to spare unless asked.
spare_channels = 'MPIR_CVAR_CH4_RESERVE_VCIS=2'

# The host would fail where it cannot use cross-process access itself.
no_cma = 'UCX_TLS=self,posix'

# name: [ranks, options and settings, program, arguments]
jobs = {
  'windows on 1 rank': [1, [counted], 'windows', rma],
  'windows on 2 ranks': [2, [], 'windows', rma],
  'windows on 3 ranks': [3, [counted], 'windows', rma],
  'windows on 4 ranks, checked': [4, [counted, 'SHMLANE_CHECK=1'], 'windows',
                                  ['transfers', 'synchronization', 'errors', 'own-memory']],
  'windows on 5 ranks': [5, [threaded], 'windows', ['transfers', 'synchronization', 'progress']],
  'windows without cross-process access': [2, [counted, not_crowded, 'TEST_REFUSED=all', no_cma],
                                           'windows', rma],
  'windows, half of them without cross-process access': [3, [counted, crowded, 'TEST_REFUSED=odd',
                                                             no_cma], 'windows', rma],
  'windows alone, without cross-process access': [2, [counted, only_windows,
                                                      'TEST_REFUSED=all', no_cma], 'windows',
                                                  ['transfers', 'progress']],
  'early fences': [3, [counted], 'early_fence', []],
  'windows, lock-free': [2, [counted, 'SHMLANE_LOCKFREE=1'], 'windows', ['accumulates']],
  'windows, baseline kernels': [1, ['SHMLANE_ISA=baseline'], 'windows', ['accumulates']],

  'collectives on 1 rank': [1, [counted], 'collectives', coll],
  'collectives on 2 ranks': [2, [], 'collectives', coll],
  'collectives on 3 ranks': [3, [counted, threaded], 'collectives', coll],
  'collectives on 4 ranks, checked': [4, [counted, 'SHMLANE_CHECK=1'], 'collectives',
                                      ['types', 'nonblocking', 'persistent', 'disagreements']],
  'collectives on 5 ranks': [5, [counted, four_numa_nodes], 'collectives',
                             ['blocking', 'nonblocking', 'algorithms']],
  'collectives, baseline kernels': [2, [counted, 'SHMLANE_ISA=baseline'], 'collectives', ['types']],
  'collectives, one algorithm': [3, [counted, 'SHMLANE_ALGORITHM=tree'], 'collectives', ['types']],
  'collectives, tuned': [3, [counted, 'SHMLANE_TUNING=' + meson.current_source_dir() / 'tuning'],
                         'collectives', ['blocking']],
  'the algorithm host, forced': [2, [counted, 'SHMLANE_ALGORITHM=host'], 'host_algorithm', ['forced']],
  'the algorithm host, tuned': [2, [counted, host_rows], 'host_algorithm', ['tuned']],
  'the algorithm host, crowded': [3, [counted, host_rows, crowded], 'host_algorithm', ['tuned']],
  'the algorithm host, checked': [2, [counted, host_rows, 'SHMLANE_CHECK=1'], 'host_algorithm',
                                  ['tuned-and-checked']],
  'the algorithm host, reproducible': [2, [counted, 'SHMLANE_ALGORITHM=host', 'SHMLANE_REPRODUCIBLE=1'],
                                       'host_algorithm', ['reproducible']],
  'reproducible sums': [6, [counted, 'SHMLANE_REPRODUCIBLE=1', four_numa_nodes], 'collectives',
                        ['reproducible']],

  'windows on 3 ranks, not crowded': [3, [counted, not_crowded], 'windows', rma],
  'windows on 9 ranks, not crowded': [9, [not_crowded], 'windows', ['transfers', 'synchronization']],
  'collectives on 3 ranks, not crowded': [3, [not_crowded, small_caches], 'collectives',
                                          coll + ['whole-vectors']],
  'collectives on 6 ranks, not crowded': [6, [counted, not_crowded, large_caches], 'collectives',
                                          ['nonblocking', 'persistent']],
  'nonblocking collectives along a tree': [7, [counted, not_crowded, two_packages, 'SHMLANE_ALGORITHM=tree'],
                                           'collectives', ['overlap', 'persistent', 'errors']],
  'collectives on 9 ranks, not crowded': [9, [counted, not_crowded], 'collectives',
                                          ['blocking', 'whole-vectors']],

  'messages on 1 rank': [1, [counted], 'messages', p2p + ['communicators', 'finalize']],
  'messages on 2 ranks': [2, [not_crowded], 'messages', p2p + ['progress', 'load', 'finalize']],
  'messages, crowded': [2, [counted, crowded, threaded], 'messages',
                        p2p + ['communicators', 'progress', 'load', 'threads', 'finalize']],
  'messages on 3 ranks': [3, [counted, crowded], 'messages', p2p + ['communicators', 'progress']],
  'messages on 3 ranks, not crowded': [3, [counted, not_crowded, threaded], 'messages',
                                       p2p + ['progress', 'threads']],
  'messages on 9 ranks': [9, [counted, crowded], 'messages', p2p + ['load']],
  'messages on 9 ranks, not crowded': [9, [counted, not_crowded], 'messages',
                                       p2p + ['progress']],
  'messages on two nodes': [4, [counted, crowded, 'SHMLANE_SPLIT_NODE=0,1', 'TEST_NODES=0,1,0,1'],
                            'messages', ['forwarded', 'order', 'probes', 'requests', 'on-node'] + p2p],
  'messages, disabled': [2, [counted, host_messages, not_crowded], 'messages',
                         ['forwarded'] + p2p + ['communicators', 'progress', 'finalize']],
  'messages, disabled and crowded': [2, [counted, host_messages, crowded, threaded], 'messages',
                                     ['forwarded'] + p2p + ['threads']],

  'messages beside collectives of the host': [2, [counted, host_collectives], 'messages',
                                              ['requests']],
  'windows beside messages of the host': [2, [counted, host_messages], 'windows',
                                          ['transfers', 'progress']],
  'collectives beside messages of the host': [2, [counted, host_messages], 'collectives',
                                              ['blocking', 'nonblocking', 'overlap', 'persistent']],
  'collectives beside messages of the host, crowded': [3, [host_messages, crowded],
                                                       'collectives',
                                                       ['nonblocking', 'overlap', 'persistent']],

  'exchanges on 1 rank': [1, [counted], 'exchanges', moves + ['errors', 'mismatches']],
  'exchanges on 2 ranks': [2, [not_crowded, large_caches], 'exchanges',
                           moves + ['progress', 'mismatches']],
  'exchanges on 3 ranks': [3, [counted, crowded, threaded], 'exchanges',
                           moves + ['progress', 'errors', 'mismatches', 'habits']],
  'exchanges on 4 ranks, checked': [4, [counted, 'SHMLANE_CHECK=1'], 'exchanges',
                                    ['disagreements', 'neighbours', 'requests', 'habits']],
  'exchanges on 5 ranks, not crowded': [5, [counted, not_crowded, small_caches], 'exchanges',
                                        ['lengths', 'algorithms', 'mismatches']],
  'exchanges along a tree': [7, [counted, two_packages, 'SHMLANE_ALGORITHM=allgather=tree'], 'exchanges',
                             ['mismatches']],
  'exchanges, flat': [3, [counted, 'SHMLANE_ALGORITHM=flat'], 'exchanges', ['layouts', 'mismatches']],
  'exchanges, pairwise': [3, [counted, 'SHMLANE_ALGORITHM=pairwise'], 'exchanges',
                          ['layouts', 'mismatches']],
  'exchanges beside messages of the host': [2, [counted, host_messages], 'exchanges',
                                            ['requests', 'progress', 'communicators']],
  'exchanges, blocking ones disabled': [3, [counted, crowded, 'SHMLANE_DISABLE=coll'], 'exchanges',
                                        ['communicators']],
  'exchanges, nonblocking ones disabled': [2, [counted, 'SHMLANE_DISABLE=nbc'], 'exchanges',
                                           ['communicators']],
  'exchanges, aliases allowed': [2, [counted, 'MPIR_CVAR_COLL_ALIAS_CHECK=0'], 'exchanges',
                                 ['habits']],
  'exchanges on two nodes': [3, ['--nodes', '2,1', '--cyclic', counted], 'exchanges', ['nodes']],

  'whole vectors': [2, [counted], 'collectives', ['whole-vectors']],
  'long vectors between two ranks': [2, [counted, not_crowded, no_cma], 'collectives', ['pairs']],
  'whole vectors on 4 ranks': [4, [counted], 'collectives', ['whole-vectors']],
  'whole vectors across nodes': [4, ['--nodes', '3,1', counted], 'collectives', ['whole-vectors']],
  'whole vectors, reproducible across nodes': [3, ['--nodes', '2,1', '--cyclic', counted,
                                                   'SHMLANE_REPRODUCIBLE=1'], 'collectives',
                                               ['whole-vectors']],
  'spilling': [2, [counted, threaded, not_crowded], 'collectives', ['spilling']],
  'spilling, checked': [3, [counted, 'SHMLANE_CHECK=1'], 'collectives', ['spilling']],

  'nodes of 3 and 1': [4, ['--nodes', '3,1', counted], 'collectives', ['nodes']],
  'nodes of 2 and 2, cyclic': [4, ['--nodes', '2,2', '--cyclic', counted], 'collectives', ['nodes']],
  'nodes of 3 and 2, cyclic': [5, ['--nodes', '3,2', '--cyclic', counted], 'collectives', ['nodes']],
  'nodes of 1 and 1': [2, ['--nodes', '1,1', counted], 'collectives', ['nodes']],
  'nodes, pretended': [3, ['SHMLANE_SPLIT_NODE=0,1', 'TEST_NODES=0,1,0'], 'collectives', ['nodes']],
  'an unfinished duplicate': [3, ['SHMLANE_SPLIT_NODE=0,1', 'TEST_NODES=0,1,0', crowded, 'SHMLANE_CHECK=1',
                                  'SHMLANE_REPRODUCIBLE=1', 'TEST_CASE=unfinished_duplicate'],
                              'collectives', ['nodes']],
  'nodes, dealt in no order': [6, [counted, crowded, 'SHMLANE_SPLIT_NODE=0,1,1,2,0,1',
                                   'TEST_NODES=0,1,1,2,0,1'], 'collectives', ['nodes']],
  'reproducible sums across nodes': [3, ['--nodes', '2,1', '--cyclic', counted,
                                         'SHMLANE_REPRODUCIBLE=1'], 'collectives', ['reproducible']],

  'windows, standing aside': [2, standing_aside, 'windows', rma],
  'collectives, standing aside': [2, standing_aside, 'collectives', coll],
  'yielding calls, standing aside': [2, standing_aside, 'yielding', []],

  'waiting': [2, [counted, not_crowded], 'waiting', []],
  'waiting, io_uring denied': [3, [counted], 'waiting', ['without-io-uring']],
  'waiting, io_uring off': [2, ['SHMLANE_IO_URING=0', 'TEST_CASE=wakes'], 'waiting', []],
  'yielding calls, crowded': [5, [counted, host_blocking_calls, crowded], 'yielding', []],
  'yielding calls, not crowded': [2, [host_blocking_calls, not_crowded], 'yielding', []],
  'splits': [3, [counted, not_crowded], 'splits', []],
  'splits, crowded': [3, [counted, crowded], 'splits', []],
  'memory for each peer': [16, [counted, crowded], 'footprint', []],
  'memory': [2, [counted], 'memory', ['bounds', 'allocator']],
  'memory that was freed': [2, [counted], 'memory', ['retention']],
  'memory, small caches': [2, [counted, small_caches], 'memory', ['bounds']],
  'memory, large caches': [2, [counted, large_caches], 'memory', ['bounds']],
  'progress of the host': [2, [host_messages, not_crowded], 'progress', []],
  'progress of the host, counted': [2, [counted, host_messages, not_crowded], 'progress', []],
  'the helper starts when it is needed': [2, [counted, only_windows], 'helper', []],
  'the helper cannot start': [2, [counted, only_windows, no_cma], 'helper', ['denied']],
  'fork': [2, [counted], 'fork', []],
  'extensions of the host': [2, [spare_channels, not_crowded], 'host_extensions', []],
  'extensions of the host, crowded': [2, [spare_channels, crowded], 'host_extensions', []],
}
jobs += {'reuse of slots and handles': [4, [counted], 'reuse', []]}
foreach mode : ['world', 'sessions', 'both', 'spawn']
  jobs += {'lifecycle, ' + mode: [2, mode == 'world' ? [counted] : [], 'lifecycle', [mode]]}
endforeach
foreach restriction : ['no-memfd', 'no-pidfd', 'no-remote-read', 'no-remote-write', 'small-files',
    'disable-all', 'disable-rma', 'disable-nbc', 'disable-coll', 'other-algorithm', 'other-topology',
    'other-check', 'other-reproducible', 'other-lockfree', 'other-crowded', 'other-report']
  # The host itself would use the denied calls for long messages, and hangs in finalize over TCP.
  jobs += {'one rank with ' + restriction: [2, [counted, 'UCX_TLS=self,posix'], 'restricted', [restriction]]}
endforeach

stress_jobs = {
  'splits of 17 ranks': [17, [counted, crowded, 'TEST_CASE=keys_may_lie'], 'splits', []],
  'every algorithm on 1 to 17 ranks': [17, [counted, two_packages], 'collectives', ['algorithms']],
  'windows on 17 ranks': [17, [counted], 'window_growth', []],
  'over 2 GiB': [2, [counted], 'collectives', ['huge']],
  'every exchange algorithm on 1 to 17 ranks': [17, [counted, two_packages], 'exchanges',
                                                ['algorithms']],
  'exchanges over 2 GiB': [2, [counted], 'exchanges', ['huge']],
  'messages over 2 GiB': [2, [counted], 'messages', ['huge']],
  'atomicity on 2 ranks': [2, [], 'windows', ['load']],
  'atomicity on 2 ranks, lock-free': [2, [threaded, 'SHMLANE_LOCKFREE=1'], 'windows', ['load']],
  'atomicity on 8 ranks of 3 threads': [8, [counted, threaded], 'windows', ['load']],
  'atomicity without cross-process access': [4, [counted, threaded, 'TEST_REFUSED=odd', no_cma],
                                             'windows', ['load']],
  'growth': [2, [counted], 'memory', ['growth']],
  'growth, small caches': [2, [counted, small_caches], 'memory', ['growth']],
  'growth, large caches': [2, [counted, large_caches], 'memory', ['growth']],
  # A sanitizer's shadow memory fits under none of these limits.
  'a limited address space': [2, [counted], 'limits', ['address-space']],
  'memory locked before MPI_Init': [2, [counted], 'limits', ['locked-before-init']],
  'memory locked after MPI_Init': [2, [counted], 'limits', ['locked-after-init']],
  # 'scarce' replaces malloc, so all its jobs are in this suite, which the sanitizers leave out.
  'one rank with a full segment': [2, [counted], 'scarce', ['segment']],
  'one rank with no heap': [2, [counted], 'scarce', ['heap']],
}
foreach kind : ['communicators', 'windows', 'types', 'nonblocking', 'persistent', 'blocks', 'regions']
  stress_jobs += {'ten times the live ' + kind: [2, [counted], 'live', [kind]]}
endforeach

# launch ends a job that hangs, and TEST_TIME_FACTOR stretches its limit, so Meson's is off.
preload = ['--preload', libshmlane]
foreach name, job : jobs + stress_jobs
  test(name, launch, args: ['-n', job[0].to_string(), preload, job[1], mpi_programs[job[2]], job[3]],
    suite: name in stress_jobs or job[0] > 4 ? ['mpi', 'stress'] : 'mpi', is_parallel: false, timeout: 0)
endforeach

# Without /proc the host cannot connect two ranks.
foreach directory, job : {'proc': ['1', 'UCX_TLS=self'], 'shm': ['2', 'UCX_TLS=^posix']}
  test('without ' + directory, launch,
    args: ['-n', job[0], preload, job[1], files('without'), directory,
           mpi_programs['restricted'], 'outside'],
    suite: ['mpi', 'without-' + directory], is_parallel: false, timeout: 0)
endforeach

test('a small shm', find_program('process/with-small-shm'),
  args: [files('launch'), '-n', '2', preload, counted, mpi_programs['scarce'], 'small-shm'],
  suite: ['mpi', 'stress'], is_parallel: false, timeout: 0)
foreach step : ['collective', 'reduction']
  test('one rank with no heap in a ' + step, expect,
    args: ['failure', 'the handler was told.*other ranks are waiting', files('launch'), '-n', '2',
           '--timeout', '10', preload, mpi_programs['scarce'], 'heap-in-a-' + step],
    suite: ['mpi', 'stress'], is_parallel: false, timeout: 0)
endforeach
test('start-up in a growing world', find_program('process/check-start-up'),
  args: [files('launch'), libshmlane, mpi_programs['start_up'], '4', '16'],
  suite: ['mpi', 'stress'], is_parallel: false, timeout: 0)
test('private writable memory', find_program('process/check-private-memory'),
  args: [files('launch'), libshmlane, mpi_programs['limits']],
  suite: ['mpi', 'stress'], is_parallel: false, timeout: 0)

# name: [outcome, a line of the output, settings, program, argument]
outcomes = {
  'a misspelt setting': ['success', 'did you mean.*SHMLANE_CHECK', ['SHMLANE_CHEK=1'], 'restricted', 'none'],
  'a killed rank ends the job': ['failure', 'rank 1 dies', [], 'death', 'unhandled'],
  'a dead peer, without io_uring': ['failure', 'rank 0 was told', ['SHMLANE_IO_URING=0'], 'death', 'collective'],
}
foreach moment : ['collective', 'nonblocking', 'lock', 'fence', 'receive', 'send', 'probe',
    'request']
  outcomes += {'a dead peer in a ' + moment + ' wait': ['failure', 'rank 0 was told', [], 'death', moment]}
endforeach
foreach setting, value : {'DISABLE': 'rma,everything', 'ALGORITHM': 'allreduce=fastest',
    'CHECK': 'perhaps', 'TOPOLOGY': 'nonsense', 'SPLIT_NODE': '0,x'}
  outcomes += {'a bad SHMLANE_' + setting: ['failure', 'SHMLANE_' + setting,
    ['SHMLANE_@0@=@1@'.format(setting, value)], 'restricted', 'none']}
endforeach
foreach name, job : outcomes
  test(name, expect, args: [job[0], job[1], files('launch'), '-n', '2', '--timeout', '10', preload,
                            job[2], mpi_programs[job[3]], job[4]],
    suite: 'mpi', is_parallel: false, timeout: 0)
endforeach

foreach mode : ['census', 'greeting', 'late-greeting']
  test('a rank of another release, by ' + mode, expect,
    args: ['success', 'different releases.*standing aside', files('launch'), '-n', '3', preload,
           mpi_programs['releases'], mode],
    suite: 'mpi', is_parallel: false, timeout: 0)
endforeach

test('a rank of release 1.0 that reports', launch,
  args: ['-n', '3', '--timeout', '20', preload, mpi_programs['releases'], 'reporting'],
  suite: 'mpi', is_parallel: false, timeout: 0)

test('the report', find_program('check_report.py'),
  args: [files('launch'), libshmlane, mpi_programs['counted']],
  suite: 'mpi', is_parallel: false, timeout: 0)
