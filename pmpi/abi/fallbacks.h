/* Programs, and mpi4py above all, test for a newer call by its symbol. They find ours even on a
 * host that lacks it, so these functions build each such call from older ones, under any ABI. */
#ifndef PMPI_ABI_FALLBACKS_H
#define PMPI_ABI_FALLBACKS_H

#include "pmpi/abi/library.h"

/* Says on standard error that there is no such call, and raises MPI_ERR_UNSUPPORTED_OPERATION. */
int fallback_unsupported(const char *call);

int fallback_is_complete(word request);
int fallback_get_status_all(word count, word requests, int *ended, word statuses);
int fallback_get_status_any(word count, word requests, int *index, int *ended, word status);
int fallback_get_status_some(word count, word requests, int *ended, int *indices, word statuses);
int fallback_idup_with_info(word comm, word info, word made, word request);
int fallback_create_from_group(word group, const char *tag, word info, word handler, word made);
int fallback_shared_query(word win, word rank, word bytes, intptr_t *unit, word base);
int fallback_isendrecv(word send, word send_count, word send_type, word to, word send_tag,
                       word receive, word count, word type, word from, word tag, word comm,
                       word request);
int fallback_isendrecv_replace(word buffer, word count, word type, word to, word send_tag,
                               word from, word tag, word comm, word request);
int fallback_buffer_detach(word buffer_pointer, int64_t *bytes);
int fallback_buffer_flush(void);
int fallback_get_envelope(word type, int64_t *integers, int64_t *addresses, int64_t *counts,
                          int64_t *types, word combiner);
int fallback_get_contents(word type, word integer_count, word address_count, word count_count,
                          word type_count, word integers, word addresses, word counts, word types);

/* ---- For the generated code that turns a _c call into the plain one ---- */

struct narrowing {
    const char *call;
    const word *comm, *win; /* whichever takes the call's errors, if any */
    bool too_large, no_memory;
    size_t array_count, type_count;
    int *arrays[4];
    word types[3];
};

/* A count that no int holds becomes one instance of a longer type, if `type` is not NULL. */
void narrow_count(struct narrowing *narrowing, word *count, word *type);
void narrow_array(struct narrowing *narrowing, word *array, int length);
int narrow_call(struct narrowing *narrowing, enum host_function plain, struct words arguments);

/* The lengths of arrays, and 0 where MPI ignores one. */
int local_size(word comm);
int peers(word comm);
int peers_at_root(word comm, word root);
int peers_unless_in_place(word comm, word send);
int sources(word comm);
int destinations(word comm);

#endif
