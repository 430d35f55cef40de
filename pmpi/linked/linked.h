/* These give the host back what the functions of shmlane.h have made, at finalize. */
#ifndef PMPI_LINKED_LINKED_H
#define PMPI_LINKED_LINKED_H

void linked_atomics_shut_down(void);
void linked_channels_shut_down(void);
void linked_types_shut_down(void);

#endif
