/* What the kernel lets this process use: memory, file length and processor time. */
#ifndef SHM_MACHINE_H
#define SHM_MACHINE_H

#include "shm/base.h"

#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

/* Reads the start of a small file as a string. */
bool machine_read(const char *path, char *text, size_t capacity);

size_t machine_memory(void);
size_t machine_file_limit(void);

/* Whether `bytes` more can be touched, by the machine's free memory and every cgroup above the
 * process. Short requests are only added up, and looked into when the sum is worth the time. */
bool machine_can_back(size_t bytes);

/* The most that Linux can be built for. A cpu_set_t holds 1,024, and on a machine that could have
 * more the kernel refuses to fill one. */
enum { MOST_CPUS = 8192 };

struct cpu_mask {
    uint64_t words[MOST_CPUS / 64];
};

static inline bool cpu_mask_has(const struct cpu_mask *mask, int cpu)
{
    return mask->words[cpu / 64] >> cpu % 64 & 1;
}

/* That of the calling thread; empty if the kernel does not say. */
void machine_affinity(struct cpu_mask *mask);

/* The cores that a rank may use, in a form that ranks can exchange. */
struct cores {
    struct cpu_mask mask;
    uint64_t cgroup; /* tells apart the cgroups that set quotas */
    uint32_t count;
    uint32_t quota; /* whole cores' worth of time, or 0 for no limit */
};
void machine_cores(struct cores *cores);

/* Whether more of the machine's `count` ranks, the caller among them, are confined to the caller's
 * cores or quota than these can run at once. */
bool machine_oversubscribed(const struct cores *mine, const struct cores *all, int count);

/* The two readers of cgroup files, for a tree mounted at `root` and the text of /proc/self/cgroup.
 * Both take the tightest limit among the process's group and its ancestors, version 1 or 2. */
size_t cgroup_free_memory(const char *root, const char *membership);
uint32_t cgroup_quota(const char *root, const char *membership, uint64_t *identity);

#endif
