#include "atomics/access.h"

#include "atomics/gate.h"

THREAD_LOCAL bool stores_in_flight;

uint64_t stripes_of_runs(const struct runs *runs)
{
    const size_t step = (size_t)(runs->stride < 0 ? -runs->stride : runs->stride);
    const ptrdiff_t last = (ptrdiff_t)(runs->count - 1) * runs->stride;
    if (runs->count == 1 || runs->count > STRIPES || step <= STRIPE_BYTES)
        return stripes_of(address_plus(runs->start, last < 0 ? last : 0),
                          (runs->count - 1) * step + runs->bytes);
    uint64_t stripes = 0;
    for (size_t i = 0; i < runs->count; i++)
        stripes |= stripes_of(address_plus(runs->start, (ptrdiff_t)i * runs->stride), runs->bytes);
    return stripes;
}
