atomics_sources = files(
  'access.c',
  'batch.c',
  'crossing.c',
  'epoch.c',
  'gate.c',
  'hardware.c',
  'lock.c',
  'long_copy.c',
  'mailbox.c',
  'regions.c',
  'request.c',
  'window.c',
)
