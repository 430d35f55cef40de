/* Asks the library's own layers what they find, without starting MPI. */
#include "tools/info.h"

#include "ops/kernels.h"
#include "pmpi/core/settings.h"
#include "shm/arena.h"
#include "shm/huge.h"
#include "shm/machine.h"
#include "shm/remote.h"
#include "shm/sleep.h"
#include "shm/topology.h"
#include "tools/command.h"
#include "tools/hosts.h"
#include "tools/preload.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROW "%-22s"

static bool has_back_end(enum abi abi)
{
    char library[PATH_MAX], path[PATH_MAX];
    return preload_locate(library) && back_end_find(abi, library, path);
}

static void print_back_ends(void)
{
    for (enum abi abi = ABI_MPICH; abi < ABI_COUNT; abi++)
        printf(ROW "%s: %s%s\n", abi == ABI_MPICH ? "back ends" : "", abi_facts[abi].title,
               has_back_end(abi) ? "yes" : "no; ", has_back_end(abi) ? "" : abi_facts[abi].remedy);
}

static void print_mpi(const struct mpi *mpi)
{
    printf(ROW "%s (%s)\n", "host", mpi->version, mpi->path);
    if (!has_back_end(mpi->abi))
        printf(ROW "no: there is no back end for %s; %s\n", "served", abi_facts[mpi->abi].title,
               abi_facts[mpi->abi].remedy);
    else if (gpu_switch() && !settings.host_buffers)
        printf(ROW "no: %s is on; set SHMLANE_HOST_BUFFERS=1 if no buffer is on a GPU\n", "served",
               gpu_switch());
    else
        printf(ROW "%s\n", "served",
               settings.disable == DISABLE_ALL ? "no: SHMLANE_DISABLE says so" : "yes");
}

static void print_host_in_path(void)
{
    char launcher[PATH_MAX];
    struct mpi mpi;
    const bool has_launcher = launcher_in_path(launcher);
    printf(ROW "%s; `shmlane info PROGRAM` tells which MPI a program loads\n", "mpiexec",
           has_launcher ? launcher : "none in PATH");
    if (mpi_of_launcher(has_launcher ? launcher : NULL, &mpi))
        print_mpi(&mpi);
    else
        printf(ROW "no MPI library was found; a job may bring its own\n", "host");
}

static void print_launcher_for(const struct mpi *mpi)
{
    static const char *const names[] = {[FAMILY_MPICH] = "MPICH", [FAMILY_OPEN_MPI] = "Open MPI"};
    char launcher[PATH_MAX];
    if (!launcher_in_path(launcher))
        return;
    const enum family family = launcher_family(launcher);
    if (family && mpi->family && family != mpi->family)
        printf(ROW "%s is for %s, and would start separate jobs of one rank; use the one for %s\n",
               "mpiexec", launcher, names[family], names[mpi->family]);
    else
        printf(ROW "%s\n", "mpiexec", launcher);
}

static bool print_topology(void)
{
    struct topology *topology = topology_load(settings.topology);
    struct cores cores;
    if (topology) {
        const struct topology_summary has = topology_summarize(topology);
        printf(ROW "%d packages, %d NUMA nodes, %d L3 of %zu KiB, %d cores with %zu KiB of L2\n",
               "topology", has.packages, has.numa_nodes, has.shared_caches, has.shared_cache / KIB,
               has.cores, has.private_cache / KIB);
        topology_free(topology);
    } else if (*settings.topology) {
        fprintf(stderr, "shmlane: SHMLANE_TOPOLOGY=%s: expected an hwloc synthetic description\n",
                settings.topology);
        return false;
    } else {
        printf(ROW "unknown, so trees are flat; install hwloc 2 (libhwloc.so.15)\n", "topology");
    }
    machine_cores(&cores);
    printf(ROW "%u in the affinity mask", "usable CPUs", cores.count);
    if (cores.quota)
        printf(", %u by the cgroup's quota", cores.quota);
    puts("; more ranks than that make a node crowded");
    return true;
}

/* Ranks are siblings, and Yama treats those otherwise than a parent and its child. */
static int sibling_access_error(void)
{
    static uint64_t word;
    int status = 0;
    const pid_t target = fork();
    if (target == 0)
        _exit((int)sleep(10));
    const pid_t origin = target < 0 ? -1 : fork();
    if (origin == 0) {
        const struct iovec place = {&word, sizeof word};
        const bool works = process_vm_readv(target, &place, 1, &place, 1, 0) >= 0 &&
                           process_vm_writev(target, &place, 1, &place, 1, 0) >= 0;
        _exit(works ? 0 : errno);
    }
    const int error = origin < 0 || waitpid(origin, &status, 0) < 0 ? errno
                      : WIFEXITED(status)                           ? WEXITSTATUS(status)
                                                                    : EPERM;
    if (target > 0 && kill(target, SIGKILL) == 0)
        waitpid(target, NULL, 0);
    return error;
}

/* `address` is that of a prepared segment, or NULL. */
static void print_huge_pages(const struct segment_address *address)
{
    const struct huge_policy policy = *huge_policy();
    void *block = address && !node_attach(address, 1, 0)
                      ? arena_allocate_as(HUGE_PAGE, 0, ARENA_FRESH_PAGES)
                      : NULL;
    const bool collapses = block && huge_populate(block, HUGE_PAGE);
    const char *verdict =
        policy.shared == HUGE_ALWAYS ||
                (policy.shared == HUGE_BY_ADVICE && policy.heap == HUGE_ALWAYS)
            ? "yes"
        : policy.heap != HUGE_ALWAYS
            ? collapses ? "for allocated windows; MPI_Alloc_mem has none at first, like the heap"
                        : "no, and the heap has none either"
        : collapses ? "for allocated windows, but MPI_Alloc_mem has none at first, unlike the heap"
                    : "no, unlike the heap";
    printf(ROW "%s%s\n", "huge pages", verdict,
           policy.heap == HUGE_ALWAYS && policy.shared < HUGE_BY_ADVICE
               ? "; write advise to /sys/kernel/mm/transparent_hugepage/shmem_enabled"
               : "");
    node_detach();
}

static void print_kernel_features(void)
{
    struct segment_address address;
    char scope[8];
    const char *problem = node_prepare(&address, 0);
    printf(ROW "%s%s\n", "shared memory", problem ? "no, so every call is forwarded: " : "yes",
           problem ? problem : "");
    print_huge_pages(problem ? NULL : &address);
    if (!settings.io_uring)
        sleep_forbid_uring();
    printf(ROW "%s\n", "io_uring",
           sleep_uses_uring()
               ? "yes"
               : "no, so waits sleep on a plain futex, which does as well; it needs Linux 6.7, "
                 "kernel.io_uring_disabled=0 and a seccomp profile that allows it");
    const int error = sibling_access_error();
    if (error == 0)
        printf(ROW "yes\n", "cross-process access");
    else
        printf(
            ROW
            "no (%s), so windows over heap, stack or static memory need their target's core; %s\n",
            "cross-process access", strerror(error),
            machine_read("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope) && *scope != '0'
                ? "use MPI_Alloc_mem, or sysctl kernel.yama.ptrace_scope=0"
                : "use MPI_Alloc_mem, or allow process_vm_readv and process_vm_writev in the "
                  "seccomp profile (Docker: --cap-add SYS_PTRACE)");
}

static bool read_settings(void)
{
    char message[MESSAGE_BYTES];
    settings_warn_of_typos(environ);
    if (settings_read(environ, message) && settings_load_tuning(message))
        return true;
    fprintf(stderr, "shmlane: %s\n", message);
    return false;
}

int print_program_info(const char *name)
{
    char path[PATH_MAX], why_not[MESSAGE_BYTES];
    struct mpi mpi;
    if (!read_settings())
        return EXIT_FAILURE;
    if (!command_find(name, path)) {
        fprintf(stderr, "shmlane: there is no program %s%s\n", name,
                strchr(name, '/') ? "" : " in PATH; write ./ before one in this directory");
        return EXIT_NOT_FOUND;
    }
    printf(ROW "%s\n", "program", path);
    if (mpi_of_program(path, &mpi, why_not)) {
        print_mpi(&mpi);
        print_launcher_for(&mpi);
    } else {
        printf(ROW "unknown: %s\n", "host", why_not);
    }
    return EXIT_SUCCESS;
}

int print_info(void)
{
    if (!read_settings())
        return EXIT_FAILURE;
    printf(ROW "%s\n", "shmlane", SHMLANE_VERSION);
    print_back_ends();
    print_host_in_path();
    if (!print_topology())
        return EXIT_FAILURE;
    printf(ROW "%s\n", "instruction set", isa_names[kernels_choose((enum isa)settings.isa)]);
    print_kernel_features();
    printf(ROW "%zu rows\n\nSettings:\n", "tuning file", tuning.rule_count);
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        const char *value = getenv(setting->name);
        printf("  %s=%s (default: %s)\n      %s\n", setting->name,
               value ? value : setting->fallback, *setting->fallback ? setting->fallback : "none",
               setting->help);
    }
    puts("\nAlgorithms:");
    for (int algorithm = 0; algorithm < ALGORITHM_COUNT; algorithm++)
        printf("  %-8s%s\n", algorithms[algorithm].name, algorithms[algorithm].help);
    return EXIT_SUCCESS;
}
