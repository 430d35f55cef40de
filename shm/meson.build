shm_sources = files(
  'arena.c',
  'biased_lock.c',
  'copy.c',
  'fork.c',
  'lease.c',
  'machine.c',
  'node.c',
  'progress.c',
  'remote.c',
  'sleep.c',
  'topology.c',
  'wait.c',
)
