#include "coll/nbc_alone.h"

#include "coll/replay.h"

/* Starts to fetch them all, so that the fold does not wait for one after the other. */
static void fetch_contributions(const struct team *team, const struct reduction *what,
                                const struct record *const *records, size_t data_at)
{
    for (int rank = 0; rank < team->size && rank < IN_FLIGHT; rank++)
        if (rank != team->rank)
            fetch_ahead(record_payload(records[rank]) + data_at + what->keep_from,
                        what->keep_to - what->keep_from);
}

INLINE_AT_LINK enum nbc_state nbc_compute_short(const struct team *team,
                                                const struct nbc_operation *operation,
                                                const struct record *const *records)
{
    const struct reduction *what = &operation->what;
    for (int rank = 0; rank < team->size; rank++)
        if (rank != team->rank && record_bytes(records[rank]) != what->bytes)
            return NBC_MISFIT;
    if (unlikely(team->size > 2) && what->bytes > RECORD_BYTES && what->keep_to > 0)
        fetch_contributions(team, what, records, 0);
    const void *sum = NULL;
    for (int rank = 0; rank < team->size && what->keep_to > 0; rank++) {
        const void *operand = rank == team->rank && reads_own_input(team, operation)
                                  ? (const void *)what->in.base
                                  : record_payload(records[rank]);
        if (sum)
            what->combiner->kernel(what->out.base, sum, operand, what->bytes);
        sum = sum ? what->out.base : operand;
    }
    return NBC_DONE;
}

NEVER_INLINE enum nbc_state nbc_compute(const struct team *team, struct nbc_operation *operation,
                                        const struct record *const *records,
                                        const unsigned char **contributions, unsigned char *scratch)
{
    const struct reduction *what = &operation->what;
    for (int rank = 0; operation->signature && rank < team->size; rank++) {
        const unsigned char *signature = record_payload(records[rank]);
        if (!operation->match(operation->signature, signature)) {
            memcpy(operation->other_signature, signature, SIGNATURE_BYTES);
            operation->other_rank = rank;
            return NBC_MISMATCHED;
        }
    }
    for (int rank = 0; rank < team->size; rank++) {
        const bool matters = what->collective != COLLECTIVE_BCAST || rank == what->root;
        if (matters && rank != team->rank && record_bytes(records[rank]) != what->bytes)
            return NBC_MISFIT;
        if (rank == team->rank && reads_own_input(team, operation))
            contributions[rank] = (const unsigned char *)what->in.base;
        else if (matters && (!what->combiner || what->keep_to > what->keep_from))
            contributions[rank] = (const unsigned char *)address_plus(
                record_payload(records[rank]), operation->signature ? SIGNATURE_ROOM : 0);
    }
    if (what->combiner && team->size > 2)
        fetch_contributions(team, what, records, operation->signature ? SIGNATURE_ROOM : 0);
    if (what->combiner)
        replay(team->topology, what, operation->order, contributions, scratch);
    else if (what->collective == COLLECTIVE_BCAST && what->root != team->rank)
        buffer_write(&what->out, 0, contributions[what->root], what->bytes);
    else if (what->collective == COLLECTIVE_ALLGATHER)
        for (int rank = 0; rank < team->size; rank++)
            buffer_write(&what->out, (size_t)rank * what->bytes, contributions[rank], what->bytes);
    return NBC_DONE;
}
