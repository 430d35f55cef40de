p2p_sources = files(
  'channel.c',
  'engine.c',
  'helper.c',
  'match.c',
  'p2p.c',
  'pool.c',
  'receive.c',
  'repeats.c',
  'send.c',
  'shuttle.c',
  'spare.c',
)
