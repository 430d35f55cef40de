/* Buffered sends. The attached buffer stays the host's, which needs it for its own communicators.
 * Our copies are on the heap, and the buffer's size only limits them. */
#ifndef PMPI_MESSAGE_BUFFERED_H
#define PMPI_MESSAGE_BUFFERED_H

#include "pmpi/message/transfer.h"

/* Sends the transfer's data without waiting, and leaves the transfer as it is. */
int buffered_send(const struct transfer *transfer, enum call_name name, struct comm *comm);

#endif
