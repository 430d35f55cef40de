tools_sources = files(
  'command.c',
  'hosts.c',
  'info.c',
  'preload.c',
  'run.c',
  'shmlane.c',
  'speedup.c',
  'try.c',
  '../pmpi/abi/back_ends.c',
  '../pmpi/core/settings.c',
)

library_directory = get_option('prefix') / get_option('libdir')
tools_arguments = [
  '-DLIBRARY_NAME="libshmlane.so.@0@"'.format(meson.project_version().split('.')[0]),
  '-DLIBRARY_DIRECTORY="@0@"'.format(library_directory),
  # For an installation that has been moved as a whole.
  '-DLIBRARY_FROM_PROGRAM="../@0@"'.format(get_option('libdir')),
]
