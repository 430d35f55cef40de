pmpi_sources += custom_target(input: call_table, command: generate,
  output: ['exports.c', 'dispatch.c'])
exports = custom_target(input: call_table, command: generate, output: 'exports.map')
