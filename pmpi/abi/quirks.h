/* The faults of particular hosts that the library works around. quirks.c says who has which. */
#ifndef PMPI_ABI_QUIRKS_H
#define PMPI_ABI_QUIRKS_H

#include "pmpi/abi/host.h"

struct quirks {
    /* It is none of the releases that shmlane has been tested on. */
    bool is_untested;
    /* It is older than MPI_ERR_PROC_ABORTED. */
    bool lacks_class_of_death;
    /* MPI_Pack_size accepts a type that has not been committed. */
    bool sizes_uncommitted_types;
    /* MPI_Type_get_contents returns copies of derived types, named "Dup " and the original's name.
     */
    bool copies_type_contents;
    /* A message may end within an element of the receiver's type. */
    bool receives_partial_elements;
    /* A buffered send that is short enough to leave at once needs no room in the buffer. */
    bool sends_short_ones_unbuffered;
    /* With some networks or settings, no component makes a dynamic window on one process. */
    bool lacks_lone_dynamic_windows;
    /* Its Fortran bindings take the request of a persistent collective with arrays of counts for
     * one of its own, and store those arrays past the end of a plainer request. */
    bool writes_past_requests;
    /* MPI_MIN and MPI_MAX compare unsigned integers as signed. */
    bool misorders_unsigned;
    /* It forgets the string of an error code that was added to a predefined class. */
    bool forgets_error_strings;
    /* The error of a request, such as a truncation, goes to the handler of MPI_COMM_WORLD. */
    bool misroutes_request_errors;
    /* MPI_Ialltoallw gives wrong data in place, where MPI_Alltoallw is right. */
    bool breaks_ialltoallw_in_place;
    /* A rooted nonblocking collective on an intercommunicator loses step if the ranks that take no
     * part pass a count of 0. */
    bool breaks_rooted_on_intercomms;
    /* MPI_Comm_idup on one rank can spin for ever against another thread's constructor. */
    bool idup_spins_on_one_rank;
    /* An unfinished MPI_Comm_idup can hold the context ids. A constructor on one rank then spins
     * for ever, since it drives no progress. */
    bool idup_holds_context_ids;
    /* MPI_Comm_idup starts nonblocking collectives on the parent as it goes. Any other that starts
     * meanwhile, as in a constructor, may come before one of those on one rank and after it on
     * another, and the two are then matched. */
    bool idup_takes_nonblocking_turns;
    /* A constructor can wait for an MPI_Comm_idup of another communicator, which its peers may
     * begin only later. */
    bool idup_holds_up_constructors;
    /* A nonblocking collective in a peer's delete callback puts this rank's callbacks off for ever.
     */
    bool defers_delete_callbacks;
    /* Open MPI's switch for yielding in each idle round of progress, if that is on, as it is on a
     * crowded node. Otherwise NULL. */
    volatile bool *yields_when_idle;
};
extern HIDDEN struct quirks quirks;

/* Call once MPI has started. */
void quirks_find(void);

/* For `writes_past_requests`. The request is a new persistent send to MPI_PROC_NULL, which that
 * host takes from malloc and has told nobody about. Returns false without memory. */
bool quirks_pad_request(MPI_Request *request);

#endif
