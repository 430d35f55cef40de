/* Finds out, and says, how ranks disagree about a collective. */
#include "pmpi/call.h"

#include "pmpi/agreement.h"
#include "pmpi/errors.h"

#include <inttypes.h>
#include <stdio.h>

static bool reduces(enum collective collective)
{
    return collective != COLLECTIVE_BARRIER && collective != COLLECTIVE_BCAST &&
           collective != COLLECTIVE_ALLGATHER;
}

union label label_of(const struct call *call, const struct type *type, size_t bytes,
                     const size_t *bounds, int ranks)
{
    union label label = {.raw = {0}};
    const struct type *base = type && bytes > 0 ? type->base : NULL;
    label.name = (int32_t)call->tally.name;
    label.root = call->root;
    label.bytes = bytes;
    if (reduces(call->collective) && handle_is_builtin(call->op))
        label.op = call->op;
    /* Handles that the host has numbered may differ between ranks, so those go by their element. */
    if (base)
        label.base = handle_is_builtin(base->handle) ? base->handle : -(MPI_Datatype)base->element;
    /* In a transfer, a pair matches its parts and MPI_PACKED matches anything. */
    if (!reduces(call->collective) && (label.base <= 0 || label.base == MPI_PACKED ||
                                       element_is_pair(type_builtin(label.base)->element)))
        label.wildcard = true;
    if (bounds)
        label.counts = (uint32_t)hash_bytes(HASH_START, bounds, (size_t)ranks * sizeof *bounds);
    return label;
}

bool labels_match(const void *label, const void *other)
{
    union label a, b;
    memcpy(&a, label, sizeof a);
    memcpy(&b, other, sizeof b);
    return a.name == b.name && a.root == b.root && a.op == b.op && a.bytes == b.bytes &&
           a.counts == b.counts && (a.base == b.base || a.wildcard || b.wildcard);
}

static const char *op_text(MPI_Op op)
{
    static const char *const names[] = {
        "MPI_MAX",    "MPI_MIN",    "MPI_SUM",     "MPI_PROD",  "MPI_LAND",
        "MPI_BAND",   "MPI_LOR",    "MPI_BOR",     "MPI_LXOR",  "MPI_BXOR",
        "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP", "a user-defined op"};
    return names[op_of(op)];
}

#define ELEMENT_TEXT(name, ...) [ELEMENT_##name] = #name,
// clang-format off
static const char *const element_texts[ELEMENT_COUNT] = {
    [ELEMENT_OPAQUE] = "no single base type",
    INTEGER_ELEMENTS(ELEMENT_TEXT) LOGICAL_ELEMENTS(ELEMENT_TEXT) REAL_ELEMENTS(ELEMENT_TEXT)
    COMPLEX_ELEMENTS(ELEMENT_TEXT) PAIR_ELEMENTS(ELEMENT_TEXT)
};
// clang-format on

enum { TEXT_BYTES = MPI_MAX_OBJECT_NAME };

static void write_base(char *text, const union label *label)
{
    int length;
    if (label->base > 0)
        host()->Type_get_name(label->base, text, &length);
    else
        snprintf(text, TEXT_BYTES, "%s", element_texts[-label->base]);
}

static void write_count(char *text, const union label *label)
{
    const struct type *base = label->base > 0 ? type_builtin(label->base) : NULL;
    if (base)
        snprintf(text, TEXT_BYTES, "%" PRIu64 " elements (%" PRIu64 " bytes)",
                 label->bytes / base->layout.size, label->bytes);
    else
        snprintf(text, TEXT_BYTES, "%" PRIu64 " bytes", label->bytes);
}

/* Writes each label's value of the first thing that they differ in, and returns its error class. */
static int describe(const union label *const labels[2], char texts[2][TEXT_BYTES],
                    const char **what)
{
    const union label *a = labels[0], *b = labels[1];
    int class = MPI_SUCCESS;
    for (int i = 0; i < 2; i++) {
        if (a->name != b->name) {
            class = MPI_ERR_NOT_SAME, *what = "collective";
            snprintf(texts[i], TEXT_BYTES, "%s", call_text((enum call_name)labels[i]->name));
        } else if (a->root != b->root) {
            class = MPI_ERR_ROOT, *what = "root";
            snprintf(texts[i], TEXT_BYTES, "%d", labels[i]->root);
        } else if (a->op != b->op) {
            class = MPI_ERR_OP, *what = "op";
            snprintf(texts[i], TEXT_BYTES, "%s", op_text(labels[i]->op));
        } else if (a->base != b->base && a->bytes && b->bytes && !a->wildcard && !b->wildcard) {
            class = MPI_ERR_TYPE, *what = "base type";
            write_base(texts[i], labels[i]);
        } else if (a->bytes != b->bytes) {
            class = MPI_ERR_COUNT, *what = "count";
            write_count(texts[i], labels[i]);
        } else {
            class = MPI_ERR_COUNT, *what = "counts of the ranks";
            snprintf(texts[i], TEXT_BYTES, "a list with checksum %08" PRIx32, labels[i]->counts);
        }
    }
    return class;
}

int label_error(MPI_Comm comm, int rank, const union label *label, int other_rank,
                const union label *other)
{
    char texts[2][TEXT_BYTES];
    const char *what = "";
    /* The other is the first that differs. Unless it is rank 0, this rank's label is rank 0's too,
     * and naming that one gives most ranks the same message. */
    rank = other_rank > 0 ? 0 : rank;
    const int class = describe((const union label *const[]){label, other}, texts, &what);
    return error_on_comm(
        comm, class, "%s: ranks disagree on the %s: rank %d has %s, rank %d has %s",
        call_text((enum call_name)label->name), what, rank, texts[0], other_rank, texts[1]);
}

int label_check(struct comm *comm, const union label *label)
{
    union label other;
    int rank;
    const int result = comm_compare(comm, label, labels_match, &rank, &other);
    return result == MPI_SUCCESS && rank >= 0
               ? label_error(comm->handle, comm->rank, label, rank, &other)
               : result;
}
