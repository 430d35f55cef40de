ops_sources = files(
  'fill.c',
  'indexed.c',
  'isa.c',
  'layout.c',
  'loops.c',
  'pack.c',
  'relayout.c',
  'shape.c',
)

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-mavx2'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mprefer-vector-width=512'],
  }
endif
kernel_builds = []
foreach name, flags : instruction_sets
  kernel_builds += static_library('kernels-' + name, 'kernels.c',
    c_args: flags + ['-funroll-loops', '-DKERNEL_TABLE=kernels_' + name], include_directories: layer_headers,
    gnu_symbol_visibility: 'hidden', pic: true)
  if name != 'avx512'
    kernel_builds += static_library('indexed-' + name, 'indexed_loops.c',
      c_args: flags + ['-DLOOP_TABLE=indexed_' + name], include_directories: layer_headers,
      gnu_symbol_visibility: 'hidden', pic: true)
  endif
endforeach
