#include "shm/huge.h"

#include "shm/machine.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

enum { TEXT_BYTES = 128 };

static bool read_setting(const char *directory, const char *folder, const char *name, char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", directory, folder, name);
    return machine_read(path, text, TEXT_BYTES);
}

/* A setting lists its choices, with the one in force in brackets. */
static enum huge_access access_by(const char *directory, const char *name, enum huge_access if_off)
{
    char text[TEXT_BYTES], of_size[TEXT_BYTES];
    if (!read_setting(directory, "", name, text) || strstr(text, "[deny]"))
        return HUGE_NEVER;
    const bool overridden = read_setting(directory, "hugepages-2048kB/", name, of_size) &&
                            !strstr(of_size, "[inherit]");
    const char *choice = overridden ? of_size : text;
    return strstr(choice, "[never]")   ? if_off
           : strstr(choice, "advise]") ? HUGE_BY_ADVICE
                                       : HUGE_ALWAYS;
}

struct huge_policy huge_policy_read(const char *directory)
{
    char size[TEXT_BYTES];
    if (!read_setting(directory, "", "hpage_pmd_size", size) ||
        strtoull(size, NULL, 10) != HUGE_PAGE)
        return (struct huge_policy){HUGE_NEVER, HUGE_NEVER};
    /* An administrator who has turned both off wants none. */
    const enum huge_access heap = access_by(directory, "enabled", HUGE_NEVER);
    return (struct huge_policy){
        heap, access_by(directory, "shmem_enabled", heap ? HUGE_BY_COLLAPSE : HUGE_NEVER)};
}

static struct huge_policy policy;

static void read_policy(void)
{
    policy = huge_policy_read("/sys/kernel/mm/transparent_hugepage");
}

struct huge_policy *huge_policy(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_policy);
    return &policy;
}

/* Narrows a range to whole huge pages, and returns the length that is left. */
static size_t narrow(char **start, size_t bytes)
{
    const size_t lead = round_up((uintptr_t)*start, HUGE_PAGE) - (uintptr_t)*start;
    *start += smaller(lead, bytes);
    return round_down(bytes - smaller(lead, bytes), HUGE_PAGE);
}

void huge_advise(void *start, size_t bytes)
{
    char *first = start;
    if ((bytes = narrow(&first, bytes)) && huge_policy()->heap == HUGE_ALWAYS &&
        huge_policy()->shared == HUGE_BY_ADVICE)
        madvise(first, bytes, MADV_HUGEPAGE);
}

/* Returns whether another is worth trying. Without a free huge page the kernel compacts memory,
 * which takes long whether or not it succeeds. */
static bool collapse(char *page)
{
    enum { TOO_LONG = 30000000 }; /* it takes 0.2 ms, or 5 if a hypervisor must supply the memory */
    const uint64_t start = nanoseconds();
    return madvise(page, HUGE_PAGE, MADV_COLLAPSE) == 0 && nanoseconds() - start < TOO_LONG;
}

bool huge_populate(void *start, size_t bytes)
{
    char *first = start;
    if (!(bytes = narrow(&first, bytes)) || huge_policy()->shared == HUGE_NEVER)
        return false;
    /* The kernel collapses no range that is quite empty. */
    for (char *page = first; page < first + bytes; page += HUGE_PAGE)
        if (madvise(page, 1, MADV_POPULATE_WRITE) != 0 || !collapse(page))
            return false;
    return true;
}

void huge_collapse_data(void *start, size_t bytes, int fd, size_t offset)
{
    char *first = start;
    bytes = narrow(&first, bytes);
    offset += (size_t)(first - (char *)start);
    for (size_t at = 0; at < bytes; at += HUGE_PAGE) {
        const off_t data = lseek(fd, (off_t)(offset + at), SEEK_DATA);
        if (data < 0 || (at = round_down((size_t)data - offset, HUGE_PAGE)) >= bytes ||
            !collapse(first + at))
            return;
    }
}
