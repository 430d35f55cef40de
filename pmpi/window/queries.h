/* The program's attributes on a served window. */
#ifndef PMPI_WINDOW_QUERIES_H
#define PMPI_WINDOW_QUERIES_H

#include "pmpi/window/window.h"

/* Runs the delete callback while the window still works. */
int window_delete_attribute(struct window *window, int key);
/* Follows the setting of an attribute with this result, which it returns. */
int window_note_key(int result, MPI_Win handle, int key);
/* Returns false unless the window is served and the key predefined. Fortran asks `by_value`. */
bool window_answers(MPI_Win handle, int key, bool by_value, void *value, int *found);

#endif
