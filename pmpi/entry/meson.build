pmpi_sources += custom_target(input: call_table, command: generate, output: 'dispatch.c')

# The exported symbols, which only libshmlane.so itself has.
entry_sources = [files('entry.c'),
  custom_target(input: call_table, command: generate, output: 'exports.c')]
exports = custom_target(input: call_table, command: generate, output: 'exports.map')

# Lets a program of ours name the calls of MPI 4 under an mpi.h of MPI 3.
mpi_4_header = custom_target(input: call_table, command: generate, output: 'mpi_4.h')
mpi_4_calls = declare_dependency(sources: mpi_4_header,
  compile_args: ['-include', mpi_4_header.full_path()])
