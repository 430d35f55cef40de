#include "system.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RANKS = 64, PATIENCE_SECONDS = 20 };

static _Atomic int *beacons;
static int awaited[MOST_RANKS];

void beacons_open(void)
{
    char path[] = "/tmp/shmlane-test-XXXXXX";
    size_t bytes = MOST_RANKS * sizeof *beacons;
    CHECK(world_size <= MOST_RANKS);
    int file = world_rank == 0 ? mkstemp(path) : -1;
    if (world_rank == 0)
        CHECK(file >= 0 && ftruncate(file, (off_t)bytes) == 0);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (world_rank != 0)
        file = open(path, O_RDWR);
    beacons = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(beacons != MAP_FAILED);
    close(file);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank == 0)
        unlink(path);
}

void beacon_raise(void)
{
    beacons[world_rank]++;
}

bool beacon_is_raised(int rank)
{
    return beacons[rank] > awaited[rank];
}

void beacon_await(int rank)
{
    double deadline = seconds_now() + PATIENCE_SECONDS;
    while (!beacon_is_raised(rank)) {
        CHECK_THAT(seconds_now() < deadline, "rank %d is stuck while this rank stays out of MPI",
                   rank);
        sleep_seconds(100e-6);
    }
    awaited[rank]++;
}

void beacons_reset(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (int rank = 0; rank < world_size; rank++)
        awaited[rank] = beacons[rank];
    MPI_Barrier(MPI_COMM_WORLD);
}

MPI_File open_scratch_file(MPI_Comm comm)
{
    char path[] = "/tmp/shmlane-test-XXXXXX";
    MPI_File file;
    int rank;
    MPI_Comm_rank(comm, &rank);
    if (rank == 0)
        CHECK_EQUAL(close(mkstemp(path)), 0);
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, comm);
    CHECK_SUCCESS(
        MPI_File_open(comm, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    return file;
}

static void count_descriptors(struct usage *usage)
{
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[64] = "";
        struct stat status;
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        usage->descriptors++;
        if (!strstr(target, "memfd:") || fstatat(dirfd(directory), entry->d_name, &status, 0) != 0)
            continue;
        const long long bytes = 512LL * status.st_blocks;
        usage->segments += bytes;
        if (bytes > usage->largest_segment)
            usage->largest_segment = bytes;
    }
    closedir(directory);
}

struct usage usage_now(void)
{
    struct usage usage = {0};
    char line[512];
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Rss:", 4) == 0)
            usage.resident = 1024 * strtoll(line + 4, NULL, 10);
    fclose(file);
    file = fopen("/proc/self/maps", "r");
    CHECK(file && usage.resident > 0);
    while (fgets(line, sizeof line, file))
        usage.mappings += strchr(line, '\n') != NULL;
    fclose(file);
    count_descriptors(&usage);
    return usage;
}

double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

bool resident_size_is_meaningful(void)
{
    return !dlsym(RTLD_DEFAULT, "__asan_init") && !dlsym(RTLD_DEFAULT, "__tsan_init");
}

void deny_system_call(int number, int error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH(rules), rules};
    CHECK_EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}
