#include "pmpi/core/rendezvous.h"

#include "pmpi/core/errors.h"
#include "pmpi/core/host_wait.h"
#include "shm/machine.h"

#include <stdlib.h>
#include <sys/stat.h>

struct record {
    struct node_member member;
    struct cores cores;
    uint64_t user_namespace;
};

/* What a rank holds as a registrar. Most are none, and a few are that of several machines. */
struct registry {
    struct record *records;
    size_t count, capacity;
    struct node_member *members; /* the answers, node after node */
    MPI_Request *sends;
};

static void *resized(void *array, size_t count, size_t bytes_of_each)
{
    void *memory = realloc(array, larger(count, 1) * bytes_of_each);
    if (!memory)
        die_without_memory(MPI_COMM_WORLD);
    return memory;
}

static bool take_record(struct registry *registry)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int found;
    host.Iprobe(MPI_ANY_SOURCE, RECORD_TAG, world.everyone, &found, MPI_STATUS_IGNORE);
    if (!found)
        return false;
    if (registry->count == registry->capacity) {
        registry->capacity = larger(2 * registry->capacity, 16);
        registry->records = resized(registry->records, registry->capacity, sizeof(struct record));
    }
    host_finish(host.Irecv(&registry->records[registry->count++], sizeof(struct record), MPI_BYTE,
                           MPI_ANY_SOURCE, RECORD_TAG, world.everyone, &request),
                &request);
    return true;
}

static void take_records_until(struct registry *registry, MPI_Request *request)
{
    struct waiter waiter = waiter_for_host();
    for (int ended; host.Test(request, &ended, MPI_STATUS_IGNORE), !ended;)
        if (!take_record(registry))
            waiter_pause(&waiter);
}

static int compare_records(const void *left, const void *right)
{
    const struct node_member *a = left, *b = right;
    if (a->address.machine != b->address.machine)
        return a->address.machine < b->address.machine ? -1 : 1;
    if (a->address.processes != b->address.processes)
        return a->address.processes < b->address.processes ? -1 : 1;
    return a->world_rank - b->world_rank;
}

/* Containers on one machine are different nodes, but share its cores. */
static void list_members(struct registry *registry)
{
    const struct record *records = registry->records;
    struct cores *cores = resized(NULL, registry->count, sizeof *cores);
    registry->members = resized(NULL, registry->count, sizeof *registry->members);
    for (size_t first = 0, end = 0; first < registry->count; first = end) {
        const uint64_t machine = records[first].member.address.machine;
        bool namespaces_differ = false;
        for (; end < registry->count && records[end].member.address.machine == machine; end++) {
            cores[end] = records[end].cores;
            namespaces_differ |= records[end].user_namespace != records[first].user_namespace;
        }
        for (size_t i = first; i < end; i++) {
            registry->members[i] = records[i].member;
            registry->members[i].among_user_namespaces = namespaces_differ;
            registry->members[i].oversubscribed =
                machine_oversubscribed(&cores[i], cores + first, (int)(end - first));
        }
    }
    free(cores);
}

static void start_answers(struct registry *registry)
{
    if (registry->count == 0)
        return;
    qsort(registry->records, registry->count, sizeof(struct record), compare_records);
    list_members(registry);
    const struct node_member *members = registry->members;
    registry->sends = resized(NULL, registry->count, sizeof *registry->sends);
    for (size_t first = 0, end = 0; first < registry->count; first = end) {
        while (end < registry->count &&
               members[end].address.processes == members[first].address.processes)
            end++;
        for (size_t i = first; i < end; i++)
            host.Isend(members + first, (int)((end - first) * sizeof *members), MPI_BYTE,
                       members[i].world_rank, MEMBERS_TAG, world.everyone, &registry->sends[i]);
    }
}

static struct node_member *receive_answer(int registrar, int *count)
{
    struct waiter waiter = waiter_for_host();
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int found, bytes;
    while (host.Iprobe(registrar, MEMBERS_TAG, world.everyone, &found, &status), !found)
        waiter_pause(&waiter);
    host.Get_count(&status, MPI_BYTE, &bytes);
    *count = bytes / (int)sizeof(struct node_member);
    struct node_member *members = resized(NULL, (size_t)*count, sizeof *members);
    host_finish(
        host.Irecv(members, bytes, MPI_BYTE, registrar, MEMBERS_TAG, world.everyone, &request),
        &request);
    return members;
}

static uint64_t user_namespace(void)
{
    struct stat space;
    return stat("/proc/self/ns/user", &space) == 0 ? space.st_ino : 0;
}

struct node_member *rendezvous(const struct segment_address *address, int *count)
{
    const int registrar = (int)(address->machine % (uint64_t)world.size);
    struct record own = {.member = {.address = *address, .world_rank = world.rank},
                         .user_namespace = user_namespace()};
    struct registry registry = {0};
    MPI_Request request;
    machine_cores(&own.cores);
    host.Issend(&own, sizeof own, MPI_BYTE, registrar, RECORD_TAG, world.everyone, &request);
    take_records_until(&registry, &request);
    host.Ibarrier(world.everyone, &request);
    take_records_until(&registry, &request);

    start_answers(&registry);
    struct node_member *members = receive_answer(registrar, count);
    for (size_t i = 0; i < registry.count; i++)
        host_wait(&registry.sends[i], MPI_STATUS_IGNORE);
    free(registry.records);
    free(registry.members);
    free(registry.sends);
    return members;
}
