/* The program's attributes on a served window. */
#ifndef PMPI_WINDOW_QUERIES_H
#define PMPI_WINDOW_QUERIES_H

#include "pmpi/window/window.h"

/* Runs the delete callback while the window still works. */
int window_delete_attribute(struct window *window, int key);

#endif
