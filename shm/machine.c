#include "shm/machine.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"
#define TEXT_BYTES 4096

bool machine_read(const char *path, char *text, size_t capacity)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t bytes = fd < 0 ? -1 : read(fd, text, capacity - 1);
    if (fd >= 0)
        close(fd);
    text[bytes > 0 ? bytes : 0] = '\0';
    return bytes > 0;
}

size_t machine_memory(void)
{
    static _Atomic size_t bytes;
    struct sysinfo system;
    if (bytes == 0 && sysinfo(&system) == 0)
        bytes = (system.totalram + system.totalswap) * system.mem_unit;
    return bytes;
}

size_t machine_file_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : SIZE_MAX;
}

/* The number that follows `key`, or `otherwise` if there is none, as for "max" and "-1". */
static size_t number_after(const char *text, const char *key, size_t otherwise)
{
    const char *found = strstr(text, key);
    if (!found)
        return otherwise;
    found += strlen(key);
    found += strspn(found, " \t");
    return *found >= '0' && *found <= '9' ? strtoull(found, NULL, 10) : otherwise;
}

struct cgroup {
    char path[PATH_MAX];
    size_t top; /* the length of the mount point's name */
};

/* Finds the process's directory for a controller: in version 1 if that has it, else version 2. */
static bool cgroup_find(struct cgroup *group, const char *root, const char *membership,
                        const char *controller)
{
    bool found = false;
    for (const char *line = membership; *line;) {
        char names[128] = "", where[1024] = "", wanted[32], listed[132];
        const bool unified = sscanf(line, "0::%1023[^\n]", where) == 1;
        if (unified || sscanf(line, "%*d:%127[^:]:%1023[^\n]", names, where) == 2) {
            snprintf(wanted, sizeof wanted, ",%s,", controller);
            snprintf(listed, sizeof listed, ",%s,", names);
            if (unified || strstr(listed, wanted)) {
                snprintf(group->path, sizeof group->path, "%s/%s%s", root, names, where);
                group->top = strlen(root) + 1 + strlen(names);
                found = true;
                if (!unified)
                    break;
            }
        }
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return found;
}

static bool cgroup_ascend(struct cgroup *group)
{
    char *slash = strrchr(group->path + group->top, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static size_t cgroup_number(const struct cgroup *group, const char *file, const char *key,
                            size_t otherwise)
{
    char path[PATH_MAX + 32], text[TEXT_BYTES];
    snprintf(path, sizeof path, "%s/%s", group->path, file);
    return machine_read(path, text, sizeof text) ? number_after(text, key, otherwise) : otherwise;
}

size_t cgroup_free_memory(const char *root, const char *membership)
{
    static const struct {
        const char *limit, *usage, *cached[2];
    } versions[] = {
        {"memory.max", "memory.current", {"\ninactive_file ", "\nactive_file "}},
        {"memory.limit_in_bytes",
         "memory.usage_in_bytes",
         {"\ntotal_inactive_file ", "\ntotal_active_file "}},
    };
    struct cgroup group;
    size_t least = SIZE_MAX;
    for (bool more = cgroup_find(&group, root, membership, "memory"); more;
         more = cgroup_ascend(&group)) {
        for (size_t v = 0; v < LENGTH(versions); v++) {
            size_t limit = cgroup_number(&group, versions[v].limit, "", SIZE_MAX);
            if (limit > SIZE_MAX / 4)
                continue;
            for (size_t i = 0; i < 2; i++) /* the kernel drops cached files to make room */
                limit += cgroup_number(&group, "memory.stat", versions[v].cached[i], 0);
            const size_t usage = cgroup_number(&group, versions[v].usage, "", 0);
            least = smaller(least, limit - smaller(usage, limit));
        }
    }
    return least;
}

uint32_t cgroup_quota(const char *root, const char *membership, uint64_t *identity)
{
    struct cgroup group;
    size_t least = 0;
    for (bool more = cgroup_find(&group, root, membership, "cpu"); more;
         more = cgroup_ascend(&group)) {
        size_t time = cgroup_number(&group, "cpu.max", "", 0), period;
        if (time > 0) {
            period = cgroup_number(&group, "cpu.max", " ", 0);
        } else {
            time = cgroup_number(&group, "cpu.cfs_quota_us", "", 0);
            period = time > 0 ? cgroup_number(&group, "cpu.cfs_period_us", "", 0) : 0;
        }
        struct stat directory;
        if (period == 0 || (least > 0 && time / period > least) || stat(group.path, &directory))
            continue;
        least = larger(time / period, 1);
        *identity = directory.st_ino;
    }
    return (uint32_t)smaller(least, UINT32_MAX);
}

static size_t free_memory(void)
{
    char text[TEXT_BYTES];
    machine_read("/proc/meminfo", text, sizeof text);
    const size_t available = number_after(text, "MemAvailable:", machine_memory() / KIB) +
                             number_after(text, "SwapFree:", 0);
    machine_read("/proc/self/cgroup", text, sizeof text);
    return smaller(available * KIB, cgroup_free_memory(CGROUP_ROOT, text));
}

bool machine_can_back(size_t bytes)
{
    enum {
        WORTH_A_LOOK = 32 << 20, /* touching this much takes 100 times as long as looking */
        STILL_TRUE = 10000000,   /* nanoseconds, in which a node touches a few gigabytes at most */
    };
    static _Atomic size_t unchecked, found;
    static _Atomic uint64_t looked_at;
    if (bytes < WORTH_A_LOOK && atomic_fetch_add(&unchecked, bytes) + bytes < WORTH_A_LOOK)
        return true;
    atomic_store_explicit(&unchecked, 0, memory_order_relaxed);

    /* A loop that allocates and frees would spend its time looking. */
    const uint64_t now = nanoseconds();
    if (now - looked_at < STILL_TRUE && larger(bytes, WORTH_A_LOOK) <= found / 8)
        return true;
    found = free_memory();
    looked_at = now;
    return bytes <= found;
}

void machine_affinity(struct cpu_mask *mask)
{
    if (sched_getaffinity(0, sizeof *mask, (cpu_set_t *)mask->words) != 0)
        *mask = (struct cpu_mask){0};
}

void machine_cores(struct cores *cores)
{
    char membership[TEXT_BYTES];
    *cores = (struct cores){0};
    machine_affinity(&cores->mask);
    for (size_t i = 0; i < LENGTH(cores->mask.words); i++)
        cores->count += (uint32_t)__builtin_popcountll(cores->mask.words[i]);
    machine_read("/proc/self/cgroup", membership, sizeof membership);
    cores->quota = cgroup_quota(CGROUP_ROOT, membership, &cores->cgroup);
}

bool machine_oversubscribed(const struct cores *mine, const struct cores *all, int count)
{
    uint32_t on_cores = 0, on_quota = 0;
    for (int i = 0; i < count; i++) {
        uint64_t outside = 0;
        for (size_t word = 0; word < LENGTH(mine->mask.words); word++)
            outside |= all[i].mask.words[word] & ~mine->mask.words[word];
        on_cores += outside == 0;
        on_quota += all[i].quota > 0 && all[i].cgroup == mine->cgroup;
    }
    return on_cores > mine->count || (mine->quota > 0 && on_quota > mine->quota);
}
