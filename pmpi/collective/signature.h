/* Finds out, and says, how ranks disagree about a collective. */
#ifndef PMPI_COLLECTIVE_SIGNATURE_H
#define PMPI_COLLECTIVE_SIGNATURE_H

#include "coll/nbc_log.h"
#include "pmpi/collective/call.h"
#include "pmpi/type/type.h"

/* What ranks must agree on. */
union call_signature {
    struct {
        int32_t name, root;
        int32_t op; /* an enum op, since the handle of a user's may differ */
        /* The slot of a built-in type; otherwise minus its element, or 0 for none or several. */
        int32_t base;
        uint64_t bytes;
        uint32_t counts; /* a hash of a reduce-scatter's */
        bool wildcard;   /* the base type matches any */
    };
    unsigned char raw[SIGNATURE_BYTES];
};
union call_signature signature_of(const struct call *call, const struct type *type, size_t bytes,
                                  const size_t *bounds, int ranks);
bool signatures_match(const void *signature, const void *other);
/* Raises the error for signatures that do not match. */
int signature_error(MPI_Comm comm, int rank, const union call_signature *signature, int other_rank,
                    const union call_signature *other);
/* Collective: compares, and raises that error. */
int signature_check(struct comm *comm, const union call_signature *signature);

#endif
