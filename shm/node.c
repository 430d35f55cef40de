#include "shm/node.h"

#include "shm/arena.h"
#include "shm/huge.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_SEGMENT (4 * MIB)
#define LARGEST_SEGMENT ((size_t)1 << 42) /* the arena numbers its pages in 32 bits */
#define MOST_ADDRESSES ((size_t)1 << 45)
#define MIDDLE_BYTES (32 * MIB) /* the pool of messages, and the slots of a dozen teams or more */
#define FRONT_ARENA_BYTES (128 * KIB) /* the control blocks of 64 teams */
#define LARGEST_SMALL_PAGE (64 * KIB)

struct node node = {.fd = -1};

static void *reserve(size_t bytes)
{
    void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* `ulimit -v`, small page tables and emulators all show as a failed reservation. Under a limit,
 * most of what there is must stay with the program. */
static size_t spare_addresses(void)
{
    for (size_t bytes = MOST_ADDRESSES; bytes >= SMALLEST_SEGMENT; bytes /= 2) {
        void *start = reserve(bytes);
        if (start) {
            munmap(start, bytes);
            return bytes == MOST_ADDRESSES ? bytes / 2 : bytes / 8;
        }
    }
    return 0;
}

static bool identify(struct segment_address *address)
{
    char boot[64];
    struct stat space;
    if (!machine_read("/proc/sys/kernel/random/boot_id", boot, sizeof boot) ||
        stat("/proc/self/ns/pid", &space) != 0)
        return false;
    const uint64_t who[] = {space.st_dev, space.st_ino, geteuid()};
    address->machine = hash_bytes(HASH_START, boot, strlen(boot));
    address->processes = hash_bytes(address->machine, who, sizeof who);
    return true;
}

const char *node_prepare(struct segment_address *address, int world_rank)
{
    *address = (struct segment_address){.pid = getpid(), .fd = -1};
    if (!identify(address))
        return "/proc is not mounted";
    /* Its search for leaks at exit takes a fault on each word of a segment's room to grow. */
    const char *preloaded = getenv("LD_PRELOAD");
    if (preloaded && strstr(preloaded, "vgpreload_memcheck"))
        return "it runs under Valgrind's memcheck";
    if (getrandom(&address->token, sizeof address->token, GRND_NONBLOCK) != sizeof address->token)
        address->token = hash_bytes(nanoseconds(), address, sizeof *address);

    /* Twice the memory, as room for fragmentation. A file longer than `ulimit -f` is fatal. */
    address->capacity =
        smaller(smaller(2 * machine_memory(), LARGEST_SEGMENT), machine_file_limit());
    address->address_space = spare_addresses();
    if (address->capacity < SMALLEST_SEGMENT)
        return "the file size limit (ulimit -f) is under 4 MiB";

    struct header header = {.token = address->token,
                            .pid = address->pid,
                            .world_rank = world_rank,
                            .place = {-1, -1, -1}};
    const size_t written = offsetof(struct header, ranks_on_cpu); /* the rest needs no pages yet */
    machine_affinity(&header.affinity);
    address->fd = node.fd = memfd_create("shmlane", MFD_CLOEXEC);
    if (node.fd < 0)
        return "memfd_create is refused";
    if (fchmod(node.fd, S_IRUSR | S_IWUSR) != 0 || ftruncate(node.fd, SEGMENT_FIXED_END) != 0 ||
        pwrite(node.fd, &header, written, 0) != (ssize_t)written)
        return "the shared segment cannot be written";
    return NULL;
}

static void views_of(int rank, struct arena_view *views)
{
    views[VIEW_FRONT] = (struct arena_view){(char *)node_header(rank), node.front_bytes};
    views[VIEW_MIDDLE] =
        (struct arena_view){node.middles + node.middle_bytes * (size_t)rank, node.middle_bytes};
    views[VIEW_WHOLE] = (struct arena_view){node_segment(rank), node.segment_bytes};
}

static bool map_segment(int rank, int fd)
{
    struct arena_view views[VIEWS];
    views_of(rank, views);
    for (int i = 0; i < VIEWS; i++)
        if (views[i].bytes > 0 && mmap(views[i].start, views[i].bytes, PROT_READ | PROT_WRITE,
                                       MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd, 0) == MAP_FAILED)
            return false;
    return true;
}

static size_t arena_start(int size)
{
    return round_up(SEGMENT_FIXED_END + node_colour(COLOURS - 1) + MESSAGE_AREA_BYTES +
                        (size_t)size * MESSAGE_AREA_BYTES_PER_PEER,
                    4 * KIB);
}

bool node_open_arena(void)
{
    struct arena_view views[VIEWS];
    views_of(node.rank, views);
    return ftruncate(node.fd, (off_t)node.front_bytes) == 0 &&
           arena_open(views, arena_start(node.size), node.fd);
}

static const char *map_peer(int rank, const struct segment_address *address)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", address->pid, address->fd);
    const int fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return "a peer's segment cannot be opened through /proc";
    uint64_t token = 0;
    const bool genuine =
        pread(fd, &token, sizeof token, 0) == sizeof token && token == address->token;
    const bool mapped = genuine && map_segment(rank, fd);
    close(fd);
    if (!genuine)
        return "/proc shows another PID namespace";
    return mapped ? NULL : "a peer's segment cannot be mapped";
}

static bool reserve_segments(const struct segment_address *addresses, int size)
{
    size_t bytes = SIZE_MAX;
    for (int i = 0; i < size; i++)
        bytes = smaller(bytes,
                        smaller(addresses[i].capacity, addresses[i].address_space / (size_t)size));
    bytes = round_down(bytes, SEGMENT_ALIGNMENT);
    const size_t front = round_up(arena_start(size) + FRONT_ARENA_BYTES, LARGEST_SMALL_PAGE);
    const size_t middle = bytes >= 8 * MIDDLE_BYTES ? MIDDLE_BYTES : 0;
    const size_t all = (bytes + middle + front) * (size_t)size;
    char *start =
        bytes < larger(SMALLEST_SEGMENT, 2 * front) ? NULL : reserve(all + SEGMENT_ALIGNMENT);
    if (!start)
        return false;
    node.base = start + (round_up((uintptr_t)start, SEGMENT_ALIGNMENT) - (uintptr_t)start);
    node.bytes = all;
    node.segment_bytes = bytes;
    node.middles = node.base + bytes * (size_t)size;
    node.middle_bytes = middle;
    node.fronts = node.middles + middle * (size_t)size;
    node.front_bytes = front;
    node.size = size;
    return true;
}

const char *node_attach(const struct segment_address *addresses, int size, int rank)
{
    if (!reserve_segments(addresses, size))
        return "the address space limit (ulimit -v) leaves no room for the segments";
    node.rank = rank;
    if (!map_segment(rank, node.fd) || !node_open_arena())
        return "the shared segment cannot be mapped";
    for (int peer = 0; peer < size; peer++) {
        const char *problem = peer == rank ? NULL : map_peer(peer, &addresses[peer]);
        if (problem)
            return problem;
    }
    madvise(node.base, node.bytes, MADV_DONTDUMP); /* a core dump would give every hole a page */
    node_header(rank)->mapped_at = (uintptr_t)node.base;
    return NULL;
}

void node_detach(void)
{
    arena_close();
    if (node.base)
        munmap(node.base, node.bytes);
    if (node.fd >= 0)
        close(node.fd);
    node = (struct node){.fd = -1};
}

static void advise(void *address, size_t bytes, int advice)
{
    const size_t lead = (uintptr_t)address % (size_t)sysconf(_SC_PAGESIZE);
    if (bytes > 0)
        madvise((char *)address - lead, bytes + lead, advice);
}

void node_touch(void *address, size_t bytes)
{
    huge_populate(address, bytes);
    /* Where the kernel is too old for this, the first store places the page. */
    advise(address, bytes, MADV_POPULATE_WRITE);
}

void node_forget(void *address, size_t bytes)
{
    if (node_holds(node_offset(address), bytes)) /* private pages would lose their contents */
        advise(address, bytes, MADV_DONTNEED);
}
