/* Derived datatypes on either side, and the counts of a status. */
#include "messages.h"
#include "support/layouts.h"

#include <sys/mman.h>
#include <unistd.h>

static void every_layout_is_received_into_every_other(void)
{
    enum { SPAN = 2 * LAYOUT_REACH + 1 };
    struct layout layouts[LAYOUT_COUNT];
    long out[SPAN];
    layouts_create(MPI_LONG, layouts);
    for (int i = 0; i < SPAN; i++)
        out[i] = 1000 * (ring.rank + 1) + i - LAYOUT_REACH;
    for (int turn = 0; turn < LAYOUT_COUNT * LAYOUT_COUNT; turn++) {
        const struct layout *from = &layouts[turn / LAYOUT_COUNT],
                            *to = &layouts[turn % LAYOUT_COUNT];
        long in[SPAN] = {0}, expected[SPAN] = {0};
        test_context("%s into %s", from->name, to->name);
        MPI_Sendrecv(out + LAYOUT_REACH, from->count, from->type, ring.next, 0, in + LAYOUT_REACH,
                     to->count, to->type, ring.previous, 0, ring.comm, MPI_STATUS_IGNORE);
        for (int i = 0; i < LAYOUT_ELEMENTS; i++)
            expected[LAYOUT_REACH + to->positions[i]] =
                1000 * (ring.previous + 1) + from->positions[i];
        CHECK_BYTES(in, expected, sizeof in);
    }
    CHECK_ROUTE("MPI_Sendrecv");
    layouts_free(layouts);
}

/* Blocks of three ints, which no chunk's length is a multiple of. */
static MPI_Datatype triples(int count, int stride)
{
    MPI_Datatype type;
    MPI_Type_vector(count, 3, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Each type is freed before the other side starts, and its handle goes to another type. */
static void check_freed_types(int count, int out_stride, int in_stride, enum form form, bool posted)
{
    int *out, *in = allocate(sizeof(int) * count * in_stride);
    MPI_Request requests[2];
    MPI_Datatype decoys[2];
    test_context("%d triples, strides %d and %d, form %d", count, out_stride, in_stride, form);
    MPI_Alloc_mem((MPI_Aint)sizeof(int) * count * out_stride, MPI_INFO_NULL, &out);
    for (int i = 0; i < count * out_stride; i++)
        out[i] = i + ring.rank + 1;
    for (int phase = 0; phase < 2; phase++) {
        MPI_Datatype type = triples(count, phase == posted ? out_stride : in_stride);
        if (phase == posted)
            (form == PERSISTENT ? MPI_Send_init : MPI_Isend)(out, 1, type, ring.next, 0, ring.comm,
                                                             &requests[phase]);
        else
            (form == PERSISTENT ? MPI_Recv_init : MPI_Irecv)(in, 1, type, ring.previous, 0,
                                                             ring.comm, &requests[phase]);
        MPI_Type_free(&type);
        decoys[phase] = triples(1, 9);
        if (form == PERSISTENT)
            MPI_Start(&requests[phase]);
        MPI_Barrier(ring.comm);
    }
    for (int phase = 0; phase < 2; phase++) {
        finish(requests[phase], MPI_STATUS_IGNORE);
        MPI_Type_free(&decoys[phase]);
    }
    for (int i = 0; i < count * in_stride; i++) {
        const int sent = i / in_stride * out_stride + i % in_stride + ring.previous + 1;
        CHECK_EQUAL(in[i], i % in_stride < 3 ? sent : 0);
    }
    CHECK_ROUTE(form == PERSISTENT ? "MPI_Send_init" : "MPI_Isend");
    CHECK_ROUTE(form == PERSISTENT ? "MPI_Recv_init" : "MPI_Irecv");
    MPI_Free_mem(out);
    free(in);
}

static void types_may_be_freed_while_messages_are_pending(void)
{
    static const int strides[][2] = {{3, 5}, {4, 3}, {7, 4}};
    for (int i = 0; i < LENGTH(typical_lengths); i++)
        for (int pair = 0; pair < LENGTH(strides); pair++)
            for (int turn = 0; turn < 4; turn++)
                check_freed_types(typical_lengths[i] / 12, strides[pair][0], strides[pair][1],
                                  NONBLOCKING + turn / 2, turn % 2);
}

static void a_short_message_fills_part_of_a_type(void)
{
    const int out[] = {1, 2, 3, 4, 5, 6, 7}, whole[] = {1, 2, 3, 0, 4, 5, 6, 7, 0, 0, 0, 0, 0, 0};
    MPI_Datatype type = triples(2, 4);
    for (int sent = 0; sent <= LENGTH(out); sent++) {
        int in[LENGTH(whole)] = {0}, count;
        MPI_Count elements;
        MPI_Status status;
        MPI_Sendrecv(out, sent, MPI_INT, ring.next, 0, in, 2, type, ring.previous, 0, ring.comm,
                     &status);
        for (int i = 0; i < LENGTH(whole); i++)
            CHECK_EQUAL(in[i], whole[i] <= sent ? whole[i] : 0);
        MPI_Get_count(&status, type, &count);
        CHECK_EQUAL(count, sent % 6 ? MPI_UNDEFINED : sent / 6);
        MPI_Get_elements(&status, type, &count);
        MPI_Get_elements_x(&status, type, &elements);
        CHECK(count == sent && elements == sent);
    }
    CHECK_ROUTE("MPI_Sendrecv");
    MPI_Type_free(&type);
}

static void packed_data_and_mixed_types_match(void)
{
    struct {
        char letter;
        double number;
    } out = {'a', ring.rank + 0.5}, in = {0};
    MPI_Aint places[2];
    MPI_Datatype absolute;
    char packed[32];
    int position = 0;
    MPI_Get_address(&out.letter, &places[0]);
    MPI_Get_address(&out.number, &places[1]);
    MPI_Type_create_struct(2, (int[]){1, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE},
                           &absolute);
    MPI_Type_commit(&absolute);
    MPI_Sendrecv(MPI_BOTTOM, 1, absolute, ring.next, 0, packed, sizeof packed, MPI_PACKED,
                 ring.previous, 0, ring.comm, MPI_STATUS_IGNORE);
    MPI_Unpack(packed, sizeof packed, &position, &in.letter, 1, MPI_CHAR, ring.comm);
    MPI_Unpack(packed, sizeof packed, &position, &in.number, 1, MPI_DOUBLE, ring.comm);
    CHECK(in.letter == 'a' && in.number == ring.previous + 0.5);
    MPI_Sendrecv(packed, position, MPI_PACKED, ring.rank, 0, MPI_BOTTOM, 1, absolute, ring.rank, 0,
                 ring.comm, MPI_STATUS_IGNORE);
    CHECK(out.letter == 'a' && out.number == ring.previous + 0.5);
    CHECK_ROUTE("MPI_Sendrecv");
    MPI_Type_free(&absolute);
}

static void the_padding_of_a_predefined_pair_is_left_alone(void)
{
    struct {
        short value, padding;
        int index;
    } out[] = {{1, -1, 2}, {3, -1, 4}}, in[2] = {{0}}, expected[] = {{1, 0, 2}, {3, 0, 4}};
    MPI_Status status;
    MPI_Sendrecv(out, 2, MPI_SHORT_INT, ring.next, 0, in, 2, MPI_SHORT_INT, ring.previous, 0,
                 ring.comm, &status);
    CHECK_BYTES(in, expected, sizeof in);
    CHECK_STATUS(&status, ring.previous, 0, 2 * (sizeof(short) + sizeof(int)));
    CHECK_ROUTE("MPI_Sendrecv");
}

void type_cases(void)
{
    RUN_IF_SERVED(every_layout_is_received_into_every_other);
    RUN(types_may_be_freed_while_messages_are_pending);
    RUN(a_short_message_fills_part_of_a_type);
    RUN(packed_data_and_mixed_types_match);
    RUN(the_padding_of_a_predefined_pair_is_left_alone);
}

enum { BLOCK = 3 * MIB, BLOCKS = 684 }; /* the last block starts past 2 GiB */

/* All blocks but the last are the same pages. A spare block follows. */
static unsigned char *map_blocks(void)
{
    const int access = PROT_READ | PROT_WRITE, file = memfd_create("block", 0);
    unsigned char *memory = mmap(NULL, (size_t)BLOCK * (BLOCKS + 1), access,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED && file >= 0 && ftruncate(file, BLOCK) == 0);
    for (size_t i = 0; i < BLOCKS - 1; i++)
        CHECK(mmap(memory + i * BLOCK, BLOCK, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
                   0) != MAP_FAILED);
    close(file);
    return memory;
}

/* Both sides repeat one block, so neither needs the memory. */
static void a_message_may_be_over_2_gib(void)
{
    const MPI_Count bytes = (MPI_Count)BLOCK * BLOCKS;
    if (ring.rank == 0) {
        unsigned char *block = patterned(BLOCK, 1);
        MPI_Datatype repeated;
        MPI_Type_vector(BLOCKS, BLOCK, 0, MPI_BYTE, &repeated);
        MPI_Type_commit(&repeated);
        MPI_Send(block, 1, repeated, 1, 0, ring.comm);
        CHECK_ROUTE("MPI_Send");
        MPI_Type_free(&repeated);
        free(block);
    } else if (ring.rank == 1) {
        unsigned char *in = map_blocks();
        MPI_Status status;
        int count;
        MPI_Probe(0, 0, ring.comm, &status);
        CHECK_STATUS(&status, 0, 0, bytes);
        MPI_Recv_c(in, bytes + MARGIN, MPI_BYTE, 0, 0, ring.comm, &status);
        CHECK_ROUTE("MPI_Recv");
        CHECK_STATUS(&status, 0, 0, bytes);
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK_EQUAL(count, MPI_UNDEFINED);
        CHECK(has_pattern(in, BLOCK, 1) && all_bytes_are(in + bytes, MARGIN, 0));
        CHECK(has_pattern(in + bytes - BLOCK, BLOCK, 1));
        munmap(in, bytes + BLOCK);
    }
}

void huge_cases(void)
{
    RUN(a_message_may_be_over_2_gib);
}
