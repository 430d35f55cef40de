short_calls = shared_module('short_calls', 'short_calls.c', dependencies: mpich)
faulty_host = shared_module('faulty_host', 'faulty_host.c', dependencies: [mpich, dl])
slow_calls = shared_module('slow_calls', 'slow_calls.c', dependencies: [mpich, dl])

bench_environment = {
  'BENCH': shmlane_bench.full_path(),
  'SHORT_CALLS': short_calls.full_path(),
  'FAULTY_HOST': faulty_host.full_path(),
  'SLOW_CALLS': slow_calls.full_path(),
}

foreach name : ['options', 'saved', 'runs', 'library', 'sweep']
  test('bench-' + name, find_program(name + '.sh'), suite: 'bench', timeout: 300,
    env: bench_environment, depends: [shmlane_bench, short_calls, faulty_host, slow_calls],
    is_parallel: name in ['options', 'saved'])
endforeach
