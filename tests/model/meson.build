model_cmocka = dependency('cmocka', required: false)
if model_cmocka.found()
  test('model', executable('model', 'model.c', dependencies: [model_dep, model_cmocka]),
    suite: 'model', timeout: 120)
  test('model-drift',
    executable('drift', 'drift.c', dependencies: [model_dep, model_cmocka], link_args:
      ['-Wl,--wrap=eventcount_wake,--wrap=team_wait,--wrap=team_wait_for_readers',
        '-Wl,--wrap=team_await_many,--wrap=team_await_together']),
    suite: 'model', timeout: 120)
else
  warning('cmocka is missing, so the model is not tested')
endif
test('model-command', find_program('command.sh'), args: shmlane_model, suite: 'model')
