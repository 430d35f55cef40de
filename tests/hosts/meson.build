# The MPI tests once more for each other ABI, in a suite that has the back end's name. Most of what
# they check lies below pmpi/ and is the same for all, so a selection is enough.
selected_jobs = [
  'windows on 1 rank', 'windows on 2 ranks', 'windows on 3 ranks', 'collectives on 2 ranks',
  'collectives on 3 ranks', 'collectives on 4 ranks, checked', 'messages on 2 ranks',
  'messages, crowded', 'messages on two nodes', 'exchanges on 2 ranks', 'exchanges on 3 ranks',
  'nodes, pretended', 'spilling', 'splits', 'reuse of slots and handles', 'progress of the host',
  'an unfinished duplicate',
]
selected_linked_jobs = ['on 2 ranks', 'on 3 ranks, counted']
selected_regressions = ['communicators', 'files', 'messages', 'progress', 'types', 'windows']

foreach abi_name, abi : other_abis
  mpiexec = find_program(abi['launchers'], required: false)
  if not mpiexec.found()
    test(abi_name + ': has a launcher', missing, args: 'The mpiexec of ' + abi['title'], suite: abi_name)
    continue
  endif
  # Calls that the host lacks come from the library, and from mpi_3.c.
  needs = [abi['mpi'], mpi_4_calls, threads, dl, libm]
  flags = plain_code + ['-O1', '-g1', '-include', meson.current_source_dir() / 'portable.h']
  support = declare_dependency(
    link_with: static_library('support-' + abi_name, mpi_support_sources,
      abi['mpi_version'] < 4 ? 'mpi_3.c' : [], include_directories: [public_headers, '../mpi'],
      dependencies: needs, c_args: flags),
    include_directories: [include_directories('../mpi'), public_headers], dependencies: needs,
    compile_args: flags)

  # name: [ranks, options and settings, program, arguments]
  abi_jobs = {
    'random programs': [3, [counted], 'random', ['--seed', '7000', '--programs', '4']],
    'random programs, not crowded': [2, [not_crowded], 'random', ['--seed', '8000', '--programs', '6']],
  }
  sources = mpi_sources + {'random': random_sources, 'linked': linked_sources}
  foreach name : selected_jobs
    abi_jobs += {name: jobs[name]}
  endforeach
  foreach name : selected_linked_jobs
    job = linked_jobs[name]
    abi_jobs += {'linked, ' + name: [job[0], job[1], 'linked', job[2]]}
  endforeach
  foreach name : selected_regressions
    sources += {'regressions-' + name: files('../regressions' / name + '.c')}
    abi_jobs += {'regressions in ' + name: [3, [counted, crowded], 'regressions-' + name, []]}
  endforeach

  # It fails if an answer is wrong, or if a row ends the job.
  test(abi_name + ' benchmark', launch,
    args: ['-n', '2', '--mpiexec', mpiexec.full_path(), bench_for[abi_name], '--sizes', '8',
           '--samples', '1', '--time', '600'],
    depends: back_ends[abi_name], suite: abi_name, is_parallel: false, timeout: 0)

  programs = {}
  foreach name, job : abi_jobs
    if job[2] not in programs
      programs += {job[2]: executable(abi_name + '-' + job[2], sources[job[2]],
        dependencies: [job[2] == 'linked' or abi['mpi_version'] < 4 ? linked_for[abi_name] : [], support])}
    endif
    test(abi_name + ' ' + name, launch,
      args: ['-n', job[0].to_string(), '--mpiexec', mpiexec.full_path(), preload, job[1],
             programs[job[2]], job[3]],
      depends: back_ends[abi_name], suite: abi_name, is_parallel: false, timeout: 0)
  endforeach
endforeach
