#ifndef PMPI_INIT_H
#define PMPI_INIT_H

/* Sets the variables that start as predefined handles. It runs before any wrapper. */
void library_prepare(void);

#endif
