#include "pmpi/collective/signature.h"

#include "pmpi/comm/agreement.h"
#include "pmpi/core/errors.h"

#include <inttypes.h>
#include <stdio.h>

static bool reduces(enum collective collective)
{
    return collective >= COLLECTIVE_REDUCE && collective <= COLLECTIVE_SCAN;
}

union call_signature signature_of(const struct call *call, const struct type *type, size_t bytes,
                                  const size_t *bounds, int ranks)
{
    union call_signature signature = {.raw = {0}};
    const struct type *base = type && bytes > 0 ? type->base : NULL;
    signature.name = (int32_t)call->name;
    signature.root = call->root;
    signature.bytes = bytes;
    signature.op = (int32_t)(reduces(call->collective) ? op_of(call->op) : OP_COUNT);
    /* Handles that the host has numbered may differ between ranks, so those go by their element. */
    if (base)
        signature.base =
            type_builtin(base->handle) ? (int32_t)type_slot(base->handle) : -(int32_t)base->element;
    /* In a transfer, a pair matches its parts and MPI_PACKED matches anything. */
    if (!reduces(call->collective) && (!base || signature.base <= 0 || base->handle == MPI_PACKED ||
                                       element_is_pair(base->element)))
        signature.wildcard = true;
    if (bounds)
        signature.counts = (uint32_t)hash_bytes(HASH_START, bounds, (size_t)ranks * sizeof *bounds);
    return signature;
}

bool signatures_match(const void *signature, const void *other)
{
    union call_signature a, b;
    memcpy(&a, signature, sizeof a);
    memcpy(&b, other, sizeof b);
    return a.name == b.name && a.root == b.root && a.op == b.op && a.bytes == b.bytes &&
           a.counts == b.counts && (a.base == b.base || a.wildcard || b.wildcard);
}

static const char *op_text(int op)
{
    static const char *const names[] = {
        "MPI_MAX",    "MPI_MIN",    "MPI_SUM",     "MPI_PROD",  "MPI_LAND",
        "MPI_BAND",   "MPI_LOR",    "MPI_BOR",     "MPI_LXOR",  "MPI_BXOR",
        "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP", "a user-defined op"};
    return names[op];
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

static void write_base(char *text, const union call_signature *signature)
{
    int length;
    if (signature->base > 0)
        host.Type_get_name(builtin_types[signature->base].handle, text, &length);
    else
        snprintf(text, TEXT_BYTES, "%s", element_texts[-signature->base]);
}

static void write_count(char *text, const union call_signature *signature)
{
    const struct type *base = signature->base > 0 ? &builtin_types[signature->base] : NULL;
    if (base)
        snprintf(text, TEXT_BYTES, "%" PRIu64 " elements (%" PRIu64 " bytes)",
                 signature->bytes / base->layout.size, signature->bytes);
    else
        snprintf(text, TEXT_BYTES, "%" PRIu64 " bytes", signature->bytes);
}

/* Writes each signature's value of the first thing that they differ in, and returns its error
 * class. */
static int describe(const union call_signature *const signatures[2], char texts[2][TEXT_BYTES],
                    const char **what)
{
    const union call_signature *a = signatures[0], *b = signatures[1];
    int class = MPI_SUCCESS;
    for (int i = 0; i < 2; i++) {
        if (a->name != b->name) {
            class = MPI_ERR_NOT_SAME, *what = "collective";
            snprintf(texts[i], TEXT_BYTES, "%s", call_text((enum call_name)signatures[i]->name));
        } else if (a->root != b->root) {
            class = MPI_ERR_ROOT, *what = "root";
            snprintf(texts[i], TEXT_BYTES, "%d", signatures[i]->root);
        } else if (a->op != b->op) {
            class = MPI_ERR_OP, *what = "op";
            snprintf(texts[i], TEXT_BYTES, "%s", op_text(signatures[i]->op));
        } else if (a->base != b->base && a->bytes && b->bytes && !a->wildcard && !b->wildcard) {
            class = MPI_ERR_TYPE, *what = "base type";
            write_base(texts[i], signatures[i]);
        } else if (a->bytes != b->bytes) {
            class = MPI_ERR_COUNT, *what = "count";
            write_count(texts[i], signatures[i]);
        } else {
            class = MPI_ERR_COUNT, *what = "counts of the ranks";
            snprintf(texts[i], TEXT_BYTES, "a list with checksum %08" PRIx32,
                     signatures[i]->counts);
        }
    }
    return class;
}

int signature_error(MPI_Comm comm, int rank, const union call_signature *signature, int other_rank,
                    const union call_signature *other)
{
    char texts[2][TEXT_BYTES];
    const char *what = "";
    /* The other is the first that differs. Unless it is rank 0, this rank's signature is rank 0's
     * too, and naming that one gives most ranks the same message. */
    rank = other_rank > 0 ? 0 : rank;
    const int class =
        describe((const union call_signature *const[]){signature, other}, texts, &what);
    return error_on_comm(
        comm, class, "%s: ranks disagree on the %s: rank %d has %s, rank %d has %s",
        call_text((enum call_name)signature->name), what, rank, texts[0], other_rank, texts[1]);
}

int signature_check(struct comm *comm, const union call_signature *signature)
{
    union call_signature other;
    int rank;
    const int result = comm_compare(comm, signature, signatures_match, &rank, &other);
    return result == MPI_SUCCESS && rank >= 0
               ? signature_error(comm->handle, comm->rank, signature, rank, &other)
               : result;
}
