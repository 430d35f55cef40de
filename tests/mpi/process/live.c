/* usage: live KIND
 * Memory, mappings and descriptors with a usual number of live objects of one kind, and with ten
 * times as many. Each kind needs a job of its own, or it would reuse what another had freed.
 * Times are printed and never checked. */
#include "support/system.h"
#include "support/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { KIB = 1024, MIB = 1024 * KIB };

struct object {
    union {
        MPI_Comm comm;
        MPI_Win win;
        MPI_Datatype type;
        MPI_Request request;
    };
    long *memory;
    long number, value;
};

static MPI_Win dynamic;

static void check_sum(const struct object *object)
{
    CHECK_EQUAL(object->value, object->number * world_size);
}

static void make_communicator(struct object *object)
{
    MPI_Comm_dup(WORLD, &object->comm);
    CHECK_COMM(object->comm, SERVED);
    sum_ranks(object->comm, 4);
}

static void end_communicator(struct object *object)
{
    sum_ranks(object->comm, 4);
    MPI_Comm_free(&object->comm);
}

static void make_window(struct object *object)
{
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &object->memory, &object->win);
    CHECK_WINDOW(object->win, SERVED);
    add_to_neighbour(object->win, object->memory);
}

static void end_window(struct object *object)
{
    add_to_neighbour(object->win, object->memory);
    MPI_Win_free(&object->win);
}

static int stride_of(const struct object *object)
{
    return 2 + (int)(object->number % 5);
}

static void broadcast_with_type(const struct object *object)
{
    int values[8];
    for (int i = 0; i < LENGTH(values); i++)
        values[i] = world_rank;
    MPI_Bcast(values, 1, object->type, 0, WORLD);
    for (int i = 0; i < LENGTH(values); i++)
        CHECK_EQUAL(values[i], i == 0 || i == stride_of(object) ? 0 : world_rank);
}

static void make_type(struct object *object)
{
    MPI_Type_vector(2, 1, stride_of(object), MPI_INT, &object->type);
    MPI_Type_commit(&object->type);
    broadcast_with_type(object);
}

static void end_type(struct object *object)
{
    broadcast_with_type(object);
    MPI_Type_free(&object->type);
}

static void make_nonblocking(struct object *object)
{
    MPI_Iallreduce(&object->number, &object->value, 1, MPI_LONG, MPI_SUM, WORLD, &object->request);
}

static void end_nonblocking(struct object *object)
{
    MPI_Wait(&object->request, MPI_STATUS_IGNORE);
    check_sum(object);
}

static void make_persistent(struct object *object)
{
    MPI_Allreduce_init(&object->number, &object->value, 1, MPI_LONG, MPI_SUM, WORLD, MPI_INFO_NULL,
                       &object->request);
    MPI_Start(&object->request);
}

static void end_persistent(struct object *object)
{
    end_nonblocking(object);
    MPI_Request_free(&object->request);
}

static void make_block(struct object *object)
{
    const size_t bytes = (size_t)64 << object->number % 8;
    MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &object->memory);
    memset(object->memory, 1, bytes);
    *object->memory = object->number;
}

static void end_block(struct object *object)
{
    CHECK_EQUAL(*object->memory, object->number);
    MPI_Free_mem(object->memory);
}

static void make_region(struct object *object)
{
    MPI_Win_attach(dynamic, &object->value, sizeof object->value);
}

static void end_region(struct object *object)
{
    MPI_Aint address;
    MPI_Get_address(&object->value, &address);
    MPI_Put(&object->number, 1, MPI_LONG, world_rank, address, 1, MPI_LONG, dynamic);
    MPI_Win_flush(world_rank, dynamic);
    CHECK_EQUAL(object->value, object->number);
    MPI_Win_detach(dynamic, &object->value);
}

static const struct kind {
    const char *name, *served_call;
    void (*make)(struct object *), (*end)(struct object *);
    int usual;
    int most_bytes; /* resident for each object, with the host's share: twice what was measured */
} kinds[] = {
    {"communicators", "MPI_Allreduce", make_communicator, end_communicator, 200, 32 * KIB},
    {"windows", "MPI_Accumulate", make_window, end_window, 200, 24 * KIB},
    {"types", "MPI_Bcast", make_type, end_type, 2000, 3 * KIB},
    {"nonblocking", "MPI_Iallreduce", make_nonblocking, end_nonblocking, 2000, 2 * KIB},
    {"persistent", "MPI_Allreduce_init", make_persistent, end_persistent, 2000, 4 * KIB},
    {"blocks", "MPI_Alloc_mem", make_block, end_block, 2000, 4 * KIB},
    {"regions", "MPI_Put", make_region, end_region, 2000, 256},
};
static const struct kind *kind = kinds;

struct cost {
    struct usage added;
    double seconds;
};

/* Objects are made in one scattered order and ended in another. The steps are primes. */
static struct cost keep_alive(struct object *objects, long count, const struct usage *idle)
{
    MPI_Barrier(WORLD);
    double seconds = -seconds_now();
    for (long i = 0; i < count; i++)
        kind->make(&objects[i * 7919 % count]);
    seconds += seconds_now();
    const struct usage peak = usage_now();
    MPI_Barrier(WORLD);
    seconds -= seconds_now();
    for (long i = 0; i < count; i++) {
        struct object *object = &objects[i * 4729 % count];
        kind->end(object);
        object->value = -1;
    }
    seconds += seconds_now();
    return (struct cost){.added = {.resident = peak.resident - idle->resident,
                                   .segments = peak.segments - idle->segments,
                                   .mappings = peak.mappings - idle->mappings,
                                   .descriptors = peak.descriptors - idle->descriptors},
                         .seconds = seconds};
}

/* Pools and tables grow in steps, which the allowance is for. */
static void check_linear(const char *what, long long usual, long long tenfold)
{
    CHECK_THAT(tenfold <= 12 * usual + 4LL * MIB, "%s grew by %lld bytes, and then by %lld", what,
               usual, tenfold);
}

static void ten_times_the_objects_take_ten_times_the_memory(void)
{
    enum { FEW = 10, SLEEP_DESCRIPTORS = 2, MOST_MAPPINGS = 16 };
    const long most = 10L * kind->usual;
    struct object *objects = allocate((size_t)most * sizeof *objects);
    for (long i = 0; i < most; i++)
        objects[i] = (struct object){.number = i, .value = -1};
    test_subject(kind->name);
    keep_alive(objects, FEW, &(struct usage){0});

    const struct usage idle = usage_now();
    const struct cost usual = keep_alive(objects, kind->usual, &idle);
    const struct cost tenfold = keep_alive(objects, most, &idle);
    if (world_rank == 0)
        printf("%s: %d take %lld KiB and %.3f ms; %ld take %lld KiB, %.3f ms and %d mappings\n",
               kind->name, kind->usual, usual.added.resident / KIB, 1e3 * usual.seconds, most,
               tenfold.added.resident / KIB, 1e3 * tenfold.seconds, tenfold.added.mappings);
    CHECK_CALLS(kind->served_call, SERVED);
    CHECK(tenfold.added.descriptors <= SLEEP_DESCRIPTORS);
    check_linear("shared memory", usual.added.segments, tenfold.added.segments);
    if (resident_size_is_meaningful()) {
        check_linear("memory", usual.added.resident, tenfold.added.resident);
        CHECK_THAT(tenfold.added.resident <= most * kind->most_bytes, "each takes %lld bytes",
                   tenfold.added.resident / most);
        CHECK_THAT(tenfold.added.mappings <= MOST_MAPPINGS, "they take %d mappings",
                   tenfold.added.mappings);
    }
    free(objects);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    while (strcmp(kind->name, argv[1]) != 0)
        CHECK_THAT(++kind < kinds + LENGTH(kinds), "no kind of object is named %s", argv[1]);
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &dynamic);
    MPI_Win_lock_all(0, dynamic);
    RUN(ten_times_the_objects_take_ten_times_the_memory);
    MPI_Win_unlock_all(dynamic);
    MPI_Win_free(&dynamic);
    return test_finalize();
}
