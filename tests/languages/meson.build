launch_job = find_program('../mpi/launch')
missing = find_program('missing')
preloaded = ['--preload', libshmlane, 'SHMLANE_REPORT=1']
language_harness = declare_dependency(
  link_with: static_library('harness', '../mpi/harness.c',
    include_directories: public_headers, dependencies: mpich),
  include_directories: [public_headers, '../mpi'],
  dependencies: mpich)

workload = executable('workload', 'workload.c', dependencies: language_harness)
workload_module = shared_module('workload', 'workload.c', dependencies: language_harness)
load_late = executable('load-late', 'load_late.c', dependencies: dl)
profiler = shared_library('profiler', 'profiler.c', dependencies: mpich)

# Each entry is a program and its arguments.
language_tests = {
  'MPI loaded late is served':
    [launch_job, ['-n', '2', preloaded, load_late, workload_module]],
  'a profiler sees the calls':
    [find_program('with-profiler'), [libshmlane, profiler, workload]],
  'a process without MPI is unaffected': [find_program('without-mpi'), [libshmlane]],
  'Open MPI is left alone without its back end': [find_program('under-open-mpi'), [libshmlane, launcher]],
  'an untested release is checked': [find_program('with-another-release'), [libshmlane]],
  'serial stubs are left alone': [find_program('with-serial-stubs'), [libshmlane]],
  'calls that the host lacks work': [launch_job, ['-n', '2', preloaded,
    executable('newer-calls', 'newer_calls.c', dependencies: [mpich, dl])]],
  'mpi4py is served': [find_program('with-mpi4py'), [libshmlane]],
}

# Debian renames MPICH's libraries.
foreach language, suffix : {'cpp': 'cxx', 'fortran': 'fort'}
  bindings = dependency('', required: false)
  if add_languages(language, native: false, required: false)
    foreach name : ['mpi' + suffix, 'mpich' + suffix]
      found = cc.find_library(name, dirs: mpich.get_variable('libdir'), required: false)
      bindings = found.found() ? found : bindings
    endforeach
  endif
  set_variable(language + '_bindings', bindings)
endforeach

job = [missing, ['A C++ compiler with MPICH\'s bindings']]
if cpp_bindings.found()
  cplusplus = executable('cplusplus', 'cplusplus.cpp', cpp_args: '-D_Noreturn=[[noreturn]]',
    dependencies: [shmlane_dep, cpp_bindings, language_harness])
  job = [launch_job, ['-n', '3', 'SHMLANE_REPORT=1', cplusplus]]
endif
language_tests += {'C++ is served': job}

foreach binding, macro : {'mpif.h': 'MPIF_H', 'use mpi': 'USE_MPI', 'use mpi_f08': 'USE_MPI_F08'}
  job = [missing, ['gfortran with MPICH\'s bindings']]
  if fortran_bindings.found() and meson.get_compiler('fortran').get_id() == 'gcc'
    # The older bindings declare no buffer types, so every second call of a routine is a mismatch.
    lenient = macro == 'USE_MPI_F08' ? [] : ['-fallow-argument-mismatch', '-w']
    program = executable(macro.to_lower(), 'bindings.F90', 'fortran_checks.c',
      fortran_args: ['-D' + macro, lenient], link_language: 'fortran',
      dependencies: [fortran_bindings, language_harness])
    job = [launch_job, ['-n', '3', preloaded, program]]
  endif
  language_tests += {'Fortran with @0@ is served'.format(binding): job}
endforeach

foreach name, job : language_tests
  test(name, job[0], args: job[1], is_parallel: false, timeout: 150,
    suite: name.contains('mpi4py') ? ['languages', 'mpi4py'] : 'languages')
endforeach

foreach binding : 'openmpi' in back_ends ? ['C++', 'MPIF_H', 'USE_MPI', 'USE_MPI_F08', 'mpi4py'] : []
  test('openmpi from ' + binding, find_program('on-open-mpi'), args: [libshmlane, binding],
    depends: back_ends['openmpi'], suite: 'openmpi', is_parallel: false, timeout: 150)
endforeach
