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
if get_option('optimization') in ['0', 'g', '1']
  add_project_arguments('-DOPTIONAL_INLINING', language: 'c')
endif

# By its own name: the system's default MPI may be Open MPI.
mpich = dependency('mpich')

# The other ABIs whose headers are there. `library` is for programs, since no back end links its MPI.
other_abis = {}
openmpi = dependency('ompi-c', version: '>= 4.1', required: get_option('openmpi'))
if openmpi.found()
  other_abis += {'openmpi': {'mpi': openmpi, 'macro': '-DFOR_OPEN_MPI', 'title': 'Open MPI',
    'library': '-L@0@,-lmpi'.format(openmpi.get_variable('libdir')),
    'package': {'requires': 'ompi-c'},
    'launchers': ['mpiexec.openmpi', openmpi.get_variable('prefix') / 'bin/mpiexec'],
    'mpi_version': cc.get_define('MPI_VERSION', prefix: '#include <mpi.h>',
                                 dependencies: openmpi).to_int()}}
endif
standard_prefix = get_option('standard_abi_prefix')
standard_libdir = standard_prefix != '' ? standard_prefix / 'lib' : mpich.get_variable('libdir')
standard_flags = ['-DMPI_ABI',
  '-I' + (standard_prefix != '' ? standard_prefix / 'include' : mpich.get_variable('includedir'))]
if get_option('standard_abi').require(
    cc.compiles('#include <mpi.h>\n_Static_assert(MPI_ABI_VERSION == 1, "");', args: standard_flags,
                name: 'mpi.h of the standard ABI'),
    error_message: 'set -Dstandard_abi_prefix to where MPICH 5 is installed').allowed()
  standard_links = ['-L' + standard_libdir, '-Wl,-rpath,' + standard_libdir, '-lmpi_abi']
  other_abis += {'standard': {'macro': '-DFOR_STANDARD_ABI', 'title': 'the standard ABI',
    'mpi': declare_dependency(compile_args: standard_flags, link_args: standard_links),
    'library': '-L@0@,-rpath,@0@,-lmpi_abi'.format(standard_libdir),
    'package': {'extra_cflags': standard_flags},
    'launchers': [standard_libdir / '../bin/mpiexec', 'mpiexec.mpich'], 'mpi_version': 5}}
endif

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
library_flags = ['-fno-semantic-interposition', '-fno-plt'] + tuned
libshmlane = shared_library('shmlane',
  entry_sources + pmpi_sources + abi_sources['mpich'] + layer_sources, link_with: kernel_builds,
  include_directories: [public_headers, layer_headers], dependencies: layer_needs + mpich_headers,
  gnu_symbol_visibility: 'hidden',
  c_args: library_flags,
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

# libshmlane.so opens one of these if the program's MPI needs it; see pmpi/abi/back_ends.h.
back_ends = {}
linked_for = {}
foreach name, abi : other_abis
  back_ends += {name: shared_library('shmlane-' + name, pmpi_sources + abi_sources[name],
    objects: libshmlane.extract_objects(layer_sources), link_with: [kernel_builds, libshmlane],
    include_directories: [public_headers, layer_headers],
    dependencies: layer_needs + abi['mpi'].partial_dependency(compile_args: true, includes: true),
    gnu_symbol_visibility: 'hidden', c_args: library_flags + abi['macro'],
    link_args: ['-Wl,-z,nodelete'] + tuned, install: true)}
  link_these = '-Wl,--push-state,--no-as-needed,@0@,' + abi['library'] + ',--pop-state'
  linked_for += {name: declare_dependency(link_with: [libshmlane, back_ends[name]],
    include_directories: public_headers, link_args: link_these.format(libshmlane.full_path()),
    dependencies: abi['mpi'])}
  meson.override_dependency('shmlane-' + name, linked_for[name])
  import('pkgconfig').generate(name: 'shmlane-' + name, version: meson.project_version(),
    description: 'shmlane, for programs built on ' + abi['title'], kwargs: abi['package'],
    libraries: ['-L${libdir}', link_these.format('${libdir}/libshmlane.so'), '-lshmlane'])
endforeach

subdir('tools')
launcher = executable('shmlane', tools_sources,
  c_args: tools_arguments, dependencies: [layers_dep, libm], install: true)
install_man('man/shmlane.1')

subdir('bench')
shmlane_bench = executable('shmlane-bench', bench_sources,
  include_directories: [public_headers, layer_headers],
  dependencies: [shmlane_dep, mpi_4_calls, jansson, openmp, threads, dl, libm],
  install: true, install_rpath: bench_rpath)
bench_for = {}
foreach name, linked : linked_for
  bench_for += {name: executable('shmlane-bench-' + name, bench_sources,
    # GCC takes MPI_UNWEIGHTED, which is a small number there, for an empty array.
    c_args: cc.get_supported_arguments('-Wno-stringop-overread'),
    include_directories: [public_headers, layer_headers],
    dependencies: [linked, mpi_4_calls, jansson, openmp, threads, dl, libm],
    install: true, install_rpath: bench_rpath)}
endforeach
install_man('man/shmlane-bench.1')

subdir('bench/model')
shmlane_model = executable('shmlane-model', model_main, dependencies: model_dep)

subdir('tests')

summary({
  'the MPICH family': 'yes',
  'Open MPI': 'openmpi' in back_ends ? 'yes'
    : 'no; install its headers (Debian: libopenmpi-dev) and set -Dopenmpi=enabled',
  'the standard ABI': 'standard' in back_ends ? 'yes'
    : 'no; set -Dstandard_abi_prefix=PREFIX, where PREFIX holds MPICH 5',
}, section: 'Back ends')
