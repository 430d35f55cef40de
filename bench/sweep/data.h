/* The buffers, types and ops of a case. Both sides use the same memory, so that neither is favoured
 * by where its pages lie. */
#ifndef BENCH_SWEEP_DATA_H
#define BENCH_SWEEP_DATA_H

#include "cases.h"

/* One message, or one block of a collective. */
struct payload {
    MPI_Datatype type;
    int count;
    size_t span; /* the count times the type's extent */
    MPI_Op op;
    MPI_Datatype base; /* for a contiguous buffer with the same contents: */
    int base_count;
};

/* At least one element, and otherwise the most that `bytes` hold. */
struct payload payload_open(const struct trial *trial, size_t bytes);
void payload_close(const struct trial *trial, struct payload *payload);

enum buffer { SENT, RECEIVED, ATTACHED, BUFFERS };

/* The first `bytes` of a buffer are zeros and have their pages. The address never changes. */
char *buffer_for(const struct trial *trial, enum buffer buffer, size_t bytes);
void buffers_open(size_t largest_size);
void buffers_close(void);

/* What a program does between two calls, if the case says so: rewrite the data, or be late. */
void prepare_call(const struct trial *trial, long call, void *sent, size_t bytes);

#endif
