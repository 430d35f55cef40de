/* usage: windows GROUP...
 * With TEST_REFUSED=all or TEST_REFUSED=odd, the kernel refuses cross-process access to those
 * ranks. */
#include "support/system.h"
#include "windows.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static const struct group groups[] = {
    {"transfers", transfer_cases},
    {"accumulates", accumulate_cases},
    {"derived-types", derived_type_cases},
    {"synchronization", synchronization_cases},
    {"progress", progress_cases},
    {"errors", error_cases},
    {"objects", object_cases},
    {"own-memory", own_memory_cases},
    {"load", load_cases},
};

int main(int argc, char **argv)
{
    alignas(64) unsigned char stack[WINDOW_BYTES];
    const char *refused = getenv("TEST_REFUSED");
    if (refused && (strcmp(refused, "all") == 0 || launcher_rank() % 2 == 1)) {
        deny_system_call(SYS_process_vm_readv, EPERM);
        deny_system_call(SYS_process_vm_writev, EPERM);
    }
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    beacons_open();
    windows_open(stack);
    test_run_groups(argc, argv, groups, LENGTH(groups));
    windows_close();
    return test_finalize();
}
