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

static void add_stripes(void *stripes, const struct runs *runs)
{
    *(uint64_t *)stripes |= stripes_of_runs(runs);
}

/* The stripes from the lowest to the highest byte of the instances that hold the bytes. */
static uint64_t stripes_of_instances(const struct buffer *buffer, size_t position, size_t bytes)
{
    const struct layout *layout = buffer->layout;
    const size_t first = (buffer->skip + position) / layout->size;
    const size_t last = (buffer->skip + position + bytes - 1) / layout->size;
    ptrdiff_t low, high;
    if (!layout_span(layout, last - first + 1, &low, &high))
        return UINT64_MAX;
    return stripes_of(address_plus(buffer->base, (ptrdiff_t)first * layout->extent + low),
                      (size_t)high - (size_t)low);
}

uint64_t stripes_of_buffer(const struct buffer *buffer, size_t position, size_t bytes)
{
    enum { VISITS_PER_STRIPE = 4 }; /* closing one takes about as long as this many */
    const size_t visits = buffer->layout ? bytes / buffer->layout->stretch : 0;
    uint64_t stripes = 0;
    if (visits > VISITS_PER_STRIPE) {
        const uint64_t all = stripes_of_instances(buffer, position, bytes);
        if (visits > VISITS_PER_STRIPE * (size_t)__builtin_popcountll(all))
            return all;
    }
    buffer_walk(buffer, position, bytes, add_stripes, &stripes);
    return stripes;
}
