foreach name : ['includes', 'generator']
  test(name, find_program(name), args: meson.project_source_root(), suite: 'structure')
endforeach
