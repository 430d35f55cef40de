pmpi_sources += custom_target(input: call_table, command: generate,
  output: ['call_names.h', 'calls.h', 'host_rows.c'])
