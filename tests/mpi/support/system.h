/* What the tests need from Linux: signals between ranks that bypass MPI, measures of a process's
 * resources, and a way to forbid system calls. */
#ifndef TESTS_SYSTEM_H
#define TESTS_SYSTEM_H

#include "harness.h"

/* ---- Signals outside MPI ----
 * With these a test shows that something completes while a peer makes no MPI call, without timing
 * it. Opening is collective over the world. Each rank has one count, which others wait for. */
void beacons_open(void);
void beacon_raise(void);
/* Whether `rank` has raised its beacon once more than this rank has awaited it. */
bool beacon_is_raised(int rank);
/* Makes no MPI call, and fails the test after 20 s. */
void beacon_await(int rank);
/* Collective. Forgets all raised beacons. */
void beacons_reset(void);

/* Collective. An empty file, open for reading and writing, that is deleted when it is closed. */
MPI_File open_scratch_file(MPI_Comm comm);

/* ---- Resources of this process ---- */

struct usage {
    long long resident; /* bytes; shared pages count in every process that touched them */
    long long segments; /* bytes that back the memfds that it has open */
    long long largest_segment;
    int mappings, descriptors;
};
struct usage usage_now(void);
double cpu_seconds(void);
/* A sanitizer's runtime holds on to freed memory, so resident sizes mean nothing under one. */
bool resident_size_is_meaningful(void);

/* From now on the system call fails with `error` in this thread and those that it starts. */
void deny_system_call(int number, int error);

#endif
