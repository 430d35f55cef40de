project('shmlane', 'c',
  version: '1.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=release', 'debug=true', 'warning_level=2'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  # A fused multiply-add would make a result's bits depend on the instruction set.
  '-ffp-contract=off',
  '-DSHMLANE_VERSION="@0@"'.format(meson.project_version()),
  language: 'c')

# By its own name: the system's default MPI may be Open MPI.
mpich = dependency('mpich')
threads = dependency('threads')
dl = cc.find_library('dl', required: false)
libm = cc.find_library('m')
public_headers = include_directories('include')

uring = dependency('liburing')
# hwloc is opened at run time (see shm/topology.h), so only its header is needed here.
hwloc_headers = dependency('hwloc', version: '>= 2.1').partial_dependency(compile_args: true, includes: true)
mpich_headers = mpich.partial_dependency(compile_args: true, includes: true)
layer_headers = include_directories('.')

subdir('shm')
subdir('ops')
subdir('coll')
subdir('p2p')
subdir('atomics')
subdir('pmpi')

# Everything below pmpi/ knows no MPI, and is tested and modelled without it.
layer_sources = shm_sources + ops_sources + coll_sources + p2p_sources + atomics_sources
layer_needs = [uring, hwloc_headers, threads, dl]
layers = static_library('layers', layer_sources,
  include_directories: layer_headers, dependencies: layer_needs, link_whole: kernel_builds,
  gnu_symbol_visibility: 'hidden', pic: true)
layers_dep = declare_dependency(link_with: layers, include_directories: layer_headers,
  dependencies: layer_needs)

# Inlining across the layers shortens every short call. GCC would clear a struct of a few lines with
# `rep stos`, which takes longer to start than a whole fetch-add.
tuned = []
if cc.get_id() == 'gcc' and get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none'
  tuned = cc.get_supported_arguments('-flto=auto',
    '-mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign',
    '-mmemcpy-strategy=vector_loop:512:noalign,libcall:-1:noalign')
endif
libshmlane = shared_library('shmlane', pmpi_sources + layer_sources, link_with: kernel_builds,
  include_directories: [public_headers, layer_headers], dependencies: layer_needs + mpich_headers,
  gnu_symbol_visibility: 'hidden',
  c_args: ['-fno-semantic-interposition', '-fno-plt'] + tuned,
  # Threads' destructors and the host's callbacks point into the library, so it is never unloaded.
  link_args: ['-Wl,--version-script=' + exports.full_path(), '-Wl,-z,nodelete'] + tuned,
  link_depends: exports,
  version: meson.project_version(), install: true)
install_headers('include/shmlane.h')
install_man('man/shmlane.3')

# shmlane must come before MPI, and MPI must stay even if the program names only what shmlane
# defines. As one word, the order survives build systems that sort their flags.
link_both = '-Wl,--push-state,--no-as-needed,@0@,-L' + mpich.get_variable('libdir') + ',-lmpich,--pop-state'
shmlane_dep = declare_dependency(link_with: libshmlane, include_directories: public_headers,
  link_args: [link_both.format(libshmlane.full_path())], dependencies: mpich)
meson.override_dependency('shmlane', shmlane_dep)
import('pkgconfig').generate(name: 'shmlane', version: meson.project_version(),
  description: 'A fast lane through shared memory for the MPI ranks of one node',
  requires: 'mpich',
  libraries: ['-L${libdir}', link_both.format('${libdir}/libshmlane.so'), '-lshmlane'])

subdir('tools')
launcher = executable('shmlane', tools_sources,
  c_args: tools_arguments, dependencies: [layers_dep, libm], install: true)
install_man('man/shmlane.1')

subdir('bench')
shmlane_bench = executable('shmlane-bench', bench_sources,
  include_directories: [public_headers, layer_headers],
  dependencies: [shmlane_dep, jansson, openmp, threads, dl, libm],
  install: true, install_rpath: bench_rpath)
install_man('man/shmlane-bench.1')

subdir('bench/model')
shmlane_model = executable('shmlane-model', model_main, dependencies: model_dep)

subdir('tests')
