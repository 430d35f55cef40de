/* Whether the short updates at a gate (gate.h) need a fence after announcing themselves.
 *
 * A gate starts fenced. Short updates earn it credits, and a long update that finds a stripe open
 * takes them all away. With enough credits the gate becomes unfenced, and a short update then
 * announces itself with a plain store, loads the mode, and goes on to the stripe's state.
 *
 * The next long update that finds a stripe open revokes that: it marks the gate as revoking, has
 * the kernel put a fence into the other ranks (shm/membarrier.h), and marks it as fenced. A long
 * update that finds it revoking does the last two steps as well. So whoever has seen the gate
 * unfenced has its announcement made visible before any long update reads the hazard slots.
 *
 * Such a fence interrupts the whole machine. So a credit costs updates in proportion to its CPUs,
 * and each revocation doubles the credits that are needed. Only a process that has registered with
 * the kernel omits fences or gives credits. A rank that is refused the fence sleeps instead, and
 * bars the gate from becoming unfenced again. */
#ifndef ATOMICS_GATE_MODE_H
#define ATOMICS_GATE_MODE_H

#include "shm/base.h"

/* Elsewhere a seq_cst store is no locked instruction, so there is none to save. */
#if defined(__x86_64__)
enum { GATES_CAN_BE_UNFENCED = true };
#else
enum { GATES_CAN_BE_UNFENCED = false };
#endif

/* The word only grows, so a late revoker cannot end another's revocation. */
enum { MODE_UNFENCED = 1, MODE_REVOKING = 2, MODE_ONE_REVOCATION = 4 };

struct gate_mode { /* starts as zeros */
    alignas(CACHE_LINE) _Atomic uint64_t word;
    _Atomic uint32_t credits;
    _Atomic bool barred;
};

/* A thread's own account. It starts as zeros. */
struct earner {
    uint64_t unfenced;    /* MODE_UNFENCED once it knows that its process has registered */
    int64_t updates_left; /* with a fence, before it calls gate_mode_credit */
};

void gate_mode_credit(struct gate_mode *mode, struct earner *earner);
/* For a long update, between closing stripes that were open and reading the hazard slots. */
void gate_mode_fence(struct gate_mode *mode);

/* Takes milliseconds, so gate_mode_credit leaves it to the helper. */
void gate_mode_register(void);

#endif
