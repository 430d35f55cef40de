/* A collective in its blocking, nonblocking and persistent form. */
#ifndef BENCH_FORMS_H
#define BENCH_FORMS_H

#include "operation.h"

enum { ROOT = 0 };

enum form { BLOCKING, IMMEDIATE, PERSISTENT };

/* For the functions below, a method's `detail` begins with this. */
struct issuer {
    void (*issue)(struct trial *trial, enum form form, MPI_Request *request);
    enum form form;
};

/* These make and free the request of the persistent form. The buffers must be there. */
void form_open(struct trial *trial);
void form_close(struct trial *trial);
/* Each call is complete before the next one starts. */
void form_run(struct trial *trial, long calls);

#endif
