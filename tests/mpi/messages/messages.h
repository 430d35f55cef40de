/* What the tests of point-to-point messages share. Most cases pass data round a ring. */
#ifndef TESTS_MESSAGES_H
#define TESTS_MESSAGES_H

#include "harness.h"
#include "support/system.h"

#include <stdlib.h>
#include <string.h>

enum { KIB = 1024, MIB = 1024 * KIB, FILLER = 0xa5 };
/* One length for each way in which data travels. */
enum { IN_A_CELL = 24, IN_A_CHUNK = 3000, IN_CHUNKS = 40 * KIB + 8, STREAMED = 200 * KIB + 8 };
extern const int typical_lengths[4];

/* The communicator under test, this rank's place in it, and who must carry its messages. */
extern struct ring {
    MPI_Comm comm;
    int rank, size, next, previous;
    enum route route;
} ring;

/* For what shmlane promises, and some host gets wrong or takes too long for. */
#define RUN_IF_SERVED(function) (ring.route == SERVED ? RUN_SERVED(function) : (void)0)
#define CHECK_ROUTE(name) CHECK_CALLS(name, ring.route)
#define CHECK_STATUS(status, source, tag, bytes)                                                   \
    check_status(__FILE__, __LINE__, status, source, tag, bytes)
void check_status(const char *file, int line, const MPI_Status *status, int source, int tag,
                  MPI_Count bytes);
bool was_cancelled(const MPI_Status *status);

/* Both are for free(). A blank buffer holds FILLER, also in MARGIN bytes past its end. */
enum { MARGIN = 64 };
unsigned char *patterned(size_t bytes, int seed);
unsigned char *blank(size_t bytes);
/* Whether a blank buffer now holds the pattern, with nothing after it. */
bool received_exactly(const unsigned char *buffer, size_t bytes, int seed);

/* Attaches a buffer for so many messages of that length. */
void attach_buffer(int messages, int bytes);
void detach_buffer(void);

enum mode { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
struct way {
    enum mode mode; /* of a send */
    enum form form;
    bool large_count;
};

/* These start an operation on bytes, with the next or the previous rank, and check its route. They
 * return a request for `finish`, which is null after a blocking call. */
MPI_Request send_by(struct way way, const void *data, int bytes, int tag);
MPI_Request receive_by(struct way way, void *data, int bytes, int tag, MPI_Status *status);
/* Waits, and frees a persistent request. A null request leaves the status alone. */
void finish(MPI_Request request, MPI_Status *status);

void mode_cases(void);
void order_cases(void);
void type_cases(void);
void communicator_cases(void);
void error_cases(void);
void probe_cases(void);
void request_cases(void);
void exchange_cases(void);
void load_cases(void);
void thread_cases(void);
void progress_cases(void);
void huge_cases(void);
void finalize_cases(void);
/* After MPI_Finalize. */
void check_finalize_callbacks(void);

#endif
