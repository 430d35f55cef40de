#include "pmpi/entry/requests.h"

#include "pmpi/core/tally.h"
#include "pmpi/core/world.h"
#include "pmpi/request/request.h"

/* A direct-mapped cache. Each entry is the hash of a handle, with a reason for its lowest byte. A
 * request that has been pushed out, or was made by a call that we do not see, gets a general
 * reason.
 */
enum { ENTRIES = 4096, REASON_MASK = 0xff };
static_assert((int)REASON_COUNT <= (int)REASON_MASK, "a reason fits its place");
static _Atomic uint64_t entries[ENTRIES];

static uint64_t key_of(const MPI_Request *handle)
{
    return hash_bytes(HASH_START, handle, sizeof(MPI_Request)) << 8;
}

static _Atomic uint64_t *entry_of(uint64_t key)
{
    return &entries[(key >> 8) % ENTRIES];
}

void note_request(const MPI_Request *handle)
{
    if (this_call.reason == SERVED || !handle)
        return;
    const uint64_t key = key_of(handle);
    atomic_store_explicit(entry_of(key), key | this_call.reason, memory_order_relaxed);
}

static enum reason noted_reason(const MPI_Request *handle)
{
    const uint64_t key = key_of(handle);
    const uint64_t entry = atomic_load_explicit(entry_of(key), memory_order_relaxed);
    return (entry & ~(uint64_t)REASON_MASK) == key ? (enum reason)(entry & REASON_MASK)
                                                   : REASON_HOST_REQUEST;
}

enum reason reason_of_requests(int count, const MPI_Request *handles)
{
    for (int i = 0; handles && i < count; i++)
        if (handles[i] != MPI_REQUEST_NULL && !request_is_sent(&handles[i]) &&
            !request_of(&handles[i]))
            return noted_reason(&handles[i]);
    return world.inactive;
}
