#include "atomics/gate_mode.h"

#include "p2p/helper.h"
#include "shm/membarrier.h"
#include "shm/node.h"

#include <unistd.h>

/* A membarrier that interrupts one other core takes 7 us in a virtual machine. That is a twentieth
 * of the time of the updates that first earn the mode, and later a three-hundredth. */
enum { UPDATES_PER_CREDIT_AND_CPU = 2048, FIRST_CREDITS = 4, MOST_DOUBLINGS = 4 };
/* A process with fewer short updates would gain under 0.4 ms, and is spared the interrupts. */
enum { UPDATES_BEFORE_REGISTERING = 1 << 16 };

static _Atomic int64_t updates_per_credit; /* 0 unless this process has registered */

void gate_mode_register(void)
{
    const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    if (GATES_CAN_BE_UNFENCED && membarrier_register(ALL_PROCESSES))
        updates_per_credit = UPDATES_PER_CREDIT_AND_CPU * (cpus > node.size ? cpus : node.size);
}

static void seek_registration(struct earner *earner)
{
    static _Atomic bool has_asked;
    static THREAD_LOCAL bool has_counted; /* an account starts as zeros, so it runs out at once */
    earner->updates_left = UPDATES_BEFORE_REGISTERING;
    if (has_counted && !has_asked && !atomic_exchange(&has_asked, true))
        helper_send_on_errand(gate_mode_register);
    has_counted = true;
}

void gate_mode_credit(struct gate_mode *mode, struct earner *earner)
{
    const int64_t updates = updates_per_credit;
    if (updates == 0) {
        seek_registration(earner);
        return;
    }
    *earner = (struct earner){MODE_UNFENCED, updates};
    uint64_t word = atomic_load(&mode->word);
    if (word % MODE_ONE_REVOCATION != 0 || mode->barred)
        return;
    if (++mode->credits >= (uint32_t)FIRST_CREDITS
                               << smaller(word / MODE_ONE_REVOCATION, MOST_DOUBLINGS))
        atomic_compare_exchange_strong(&mode->word, &word, word + MODE_UNFENCED);
}

static NEVER_INLINE void revoke_mode(struct gate_mode *mode, uint64_t word)
{
    const uint64_t fenced = round_down(word, MODE_ONE_REVOCATION);
    atomic_compare_exchange_strong(&mode->word, &(uint64_t){fenced + MODE_UNFENCED},
                                   fenced + MODE_REVOKING);
    if (!membarrier_or_sleep(ALL_PROCESSES))
        mode->barred = true;
    atomic_compare_exchange_strong(&mode->word, &(uint64_t){fenced + MODE_REVOKING},
                                   fenced + MODE_ONE_REVOCATION);
}

void gate_mode_fence(struct gate_mode *mode)
{
    const uint64_t word = atomic_load(&mode->word);
    if (unlikely(atomic_load_explicit(&mode->credits, memory_order_relaxed) > 0))
        atomic_store_explicit(&mode->credits, 0, memory_order_relaxed);
    if (unlikely(word % MODE_ONE_REVOCATION != 0))
        revoke_mode(mode, word);
}
