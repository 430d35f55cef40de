#include "vector.h"

#include <stdlib.h>
#include <string.h>

enum { PERIOD = 251 /* a prime, so that a misplaced chunk shows */ };

struct vector vector_of(size_t bytes)
{
    if (bytes % sizeof(double) == 0)
        return (struct vector){MPI_DOUBLE, sizeof(double), (int)(bytes / sizeof(double)), 0};
    return (struct vector){MPI_UNSIGNED_CHAR, 1, (int)bytes, 0};
}

void *vector_allocate(const struct vector *vector, size_t count)
{
    return or_exit(malloc(count * vector->width + 1)); /* aligned as a program's are */
}

struct pattern sum_of_ranks(int first, int end)
{
    long ranks = end - first;
    return (struct pattern){ranks, ranks * (first + 1 + end) / 2};
}

struct pattern of_rank(int rank)
{
    return sum_of_ranks(rank, rank + 1);
}

struct pattern add_times(struct pattern start, struct pattern step, long times)
{
    return (struct pattern){start.slope + times * step.slope, start.offset + times * step.offset};
}

struct pattern unlike(struct pattern pattern)
{
    return (struct pattern){pattern.slope, pattern.offset + 101};
}

static long value_at(const struct vector *vector, struct pattern pattern, int index)
{
    return pattern.slope * (((unsigned)index + vector->salt) % PERIOD) + pattern.offset;
}

/* Past its first period a contiguous span repeats itself, which memcpy and memcmp do faster. */
static int computed_part(struct span span)
{
    return span.stride == 1 && span.count > PERIOD ? PERIOD : span.count;
}

void span_fill(const struct vector *vector, void *data, struct span span, struct pattern pattern)
{
    for (int i = 0; i < computed_part(span); i++) {
        long value = value_at(vector, pattern, span.first + i);
        if (vector->width == 1)
            ((unsigned char *)data)[(size_t)i * span.stride] = (unsigned char)value;
        else
            ((double *)data)[(size_t)i * span.stride] = (double)value;
    }
    size_t bytes = span.count * vector->width;
    for (size_t done = computed_part(span) * vector->width; done < bytes; done *= 2)
        memcpy((char *)data + done, data, done < bytes - done ? done : bytes - done);
}

bool span_holds(const struct vector *vector, const void *data, struct span span,
                struct pattern pattern)
{
    for (int i = 0; i < computed_part(span); i++) {
        long value = value_at(vector, pattern, span.first + i);
        size_t at = (size_t)i * span.stride;
        if (vector->width == 1 ? ((const unsigned char *)data)[at] != (unsigned char)value
                               : ((const double *)data)[at] != (double)value)
            return false;
    }
    size_t done = computed_part(span) * vector->width;
    return memcmp((const char *)data + done, data, span.count * vector->width - done) == 0;
}

void vector_fill(const struct vector *vector, void *data, struct pattern pattern)
{
    span_fill(vector, data, (struct span){0, vector->count, 1}, pattern);
}

bool vector_holds(const struct vector *vector, const void *data, struct pattern pattern)
{
    return span_holds(vector, data, (struct span){0, vector->count, 1}, pattern);
}
