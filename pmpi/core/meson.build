pmpi_sources += custom_target(input: call_table, command: generate, output: 'call_facts.c')
