/* The one rule that decides whether a call is served or forwarded. It reads only what is the same
 * on all ranks of the communicator: the settings that they merged at start-up, who the members are,
 * how the set-up went, and a length that MPI requires to match. */
#ifndef PMPI_CORE_ROUTE_H
#define PMPI_CORE_ROUTE_H

#include "pmpi/abi/call_names.h"
#include "pmpi/core/reason.h"
#include "shm/base.h"

enum service {
    SERVICE_NONE,   /* the call follows its window or its request, or is never served */
    SERVICE_LOCAL,  /* this and the next have no communicator */
    SERVICE_MEMORY, /* MPI_Alloc_mem */
    SERVICE_WINDOW,
    SERVICE_MESSAGE,
    SERVICE_COLLECTIVE,         /* a blocking one that also works across nodes */
    SERVICE_COLLECTIVE_ON_NODE, /* any other blocking one */
    SERVICE_NONBLOCKING,        /* a nonblocking or persistent collective */
    SERVICE_EXCHANGE,           /* this and the next are for the collectives that only move data */
    SERVICE_NONBLOCKING_EXCHANGE,
};

struct comm_facts {
    bool is_inter;
    bool in_world; /* all its processes took part in the start-up agreement */
    bool spans_nodes;
    bool shares_a_node; /* of one that spans nodes: false if no node has two of its ranks, once
                           known */
    /* It has been given to MPI_Comm_idup on a host with `idup_takes_nonblocking_turns`. No rank
     * knows when all have finished that, so from then on we start neither a nonblocking collective
     * nor a constructor of the host's on it. */
    bool must_block;
    enum reason obstacle; /* why it has no team; REASON_NOT_SET_UP if it may yet get one */
};

/* Whether the library may make collective calls of its own on the communicator. */
static inline bool comm_is_ours(const struct comm_facts *facts)
{
    return !facts->is_inter && facts->in_world && facts->obstacle != REASON_HOST_EXTENSION;
}

/* Returns SERVED, or why not. `facts` is NULL if there is no valid communicator. `total_bytes` is
 * the ranks times the bytes of each. A call may still be forwarded for its datatype or its op. */
enum reason route(enum service service, const struct comm_facts *facts, size_t total_bytes);

/* The first half of that rule: why the library must not even check the call's arguments. */
enum reason route_refusal(enum service service, const struct comm_facts *facts);

/* Whether all ranks may replace a forwarded blocking collective with its nonblocking form, and wait
 * for that in our loop. The two forms do not match each other, so they must all choose alike. */
bool route_to_nonblocking_form(const struct comm_facts *facts, bool has_root);

struct call_facts { /* generated from entry/calls.txt */
    const char *text;
    enum service service;
    bool counted;
};
extern HIDDEN const struct call_facts call_facts[CALL_COUNT];

static inline const char *call_text(enum call_name name)
{
    return call_facts[name].text;
}

#endif
