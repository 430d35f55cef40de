/* A datatype that the program has freed is gone, as on the host. */
#include "harness.h"

#include <dlfcn.h>
#include <string.h>

/* Two ints, `stride` apart, which a served call has used. */
static MPI_Datatype used_pair(int stride)
{
    static int values[2000];
    MPI_Datatype type;
    MPI_Type_vector(2, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    values[stride] = stride + world_rank;
    MPI_Bcast(values, 1, type, 0, MPI_COMM_WORLD);
    CHECK_EQUAL(values[stride], stride);
    return type;
}

/* MPICH hands out the handle that was freed last. Each one that stayed alive would bring the
 * program nearer to the 772 at which the MPI_Pack of MPICH 4.0 loses data. */
static void freed_types_give_their_handles_back(void)
{
    MPI_Datatype type = used_pair(2);
    const MPI_Datatype first = type;
    for (int stride = 3; stride < 1200; stride++) {
        MPI_Type_free(&type);
        type = used_pair(stride);
        CHECK_EQUAL(type, first);
    }
    MPI_Type_free(&type);
    CHECK_CALLS("MPI_Bcast", SERVED);
}

static void packing_is_right_with_as_many_live_types_as_the_host_allows(void)
{
    static MPI_Datatype types[750];
    for (int i = 0; i < LENGTH(types); i++) {
        const long value = -1L - i;
        long packed = 0;
        int position = 0;
        MPI_Type_contiguous(1, MPI_LONG, &types[i]);
        MPI_Type_commit(&types[i]);
        MPI_Pack(&value, 1, types[i], &packed, sizeof packed, &position, MPI_COMM_WORLD);
        CHECK_EQUAL(packed, value);
    }
    for (int i = 0; i < LENGTH(types); i++)
        MPI_Type_free(&types[i]);
}

static void a_freed_part_of_a_type_is_not_a_later_type_of_its_shape(void)
{
    MPI_Datatype part = used_pair(5), whole;
    MPI_Type_dup(part, &whole);
    MPI_Type_free(&part);
    MPI_Datatype newcomer = used_pair(5);
    MPI_Type_set_name(newcomer, "newcomer");

    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_contents(whole, 0, 0, 1, (int[1]){0}, (MPI_Aint[1]){0}, &part);
    MPI_Type_get_name(part, name, &length);
    CHECK(part != newcomer && !strstr(name, "newcomer"));
    CHECK(host_is("Open MPI") || strcmp(name, "") == 0); /* Open MPI names its copy */
    CHECK_CALLS("MPI_Bcast", SERVED);
    MPI_Type_free(&part);
    MPI_Type_free(&whole);
    MPI_Type_free(&newcomer);
}

/* Bindings that open the host by its name do not call the library's symbols. */
static void a_type_that_is_freed_past_the_library_is_forgotten(void)
{
    enum { MOST_USES = 6, STRIDES = 2 * MOST_USES + 2 };
    int (*free_in_host)(MPI_Datatype *), values[STRIDES];
    Dl_info host;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &host));
    void *library = dlopen(host.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    CHECK(library && (*(void **)&free_in_host = dlsym(library, "PMPI_Type_free")));
    for (int i = 0; i < STRIDES; i++)
        values[i] = i;
    for (int round = 0; round < 2 * MOST_USES * MOST_USES; round++) {
        const int stride = 1 + round % (STRIDES - 1), uses = 1 + round / 2 % MOST_USES;
        MPI_Datatype type;
        MPI_Type_vector(2, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int use = 0; use < uses; use++) {
            int got[2] = {-1, -1};
            MPI_Sendrecv(values, 1, type, world_rank, 0, got, 2, MPI_INT, world_rank, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK(got[0] == 0 && got[1] == stride);
        }
        CHECK_SUCCESS(round % 2 ? MPI_Type_free(&type) : free_in_host(&type));
    }
    dlclose(library);
    CHECK_CALLS("MPI_Sendrecv", SERVED);
}

/* The sizes of these depend on the Fortran compiler that the host was built with. */
static void a_predefined_type_moves_as_many_bytes_as_the_host_says(void)
{
    const MPI_Datatype types[] = {
        MPI_INTEGER,        MPI_LOGICAL,  MPI_REAL,  MPI_COMPLEX,          MPI_DOUBLE_PRECISION,
        MPI_DOUBLE_COMPLEX, MPI_2INTEGER, MPI_2REAL, MPI_2DOUBLE_PRECISION};
    for (int i = 0; i < LENGTH(types); i++) {
        char bytes[128];
        int size;
        MPI_Type_size(types[i], &size);
        memset(bytes, 1 + world_rank, sizeof bytes);
        MPI_Bcast(bytes, 3, types[i], 0, MPI_COMM_WORLD);
        CHECK(all_bytes_are(bytes, 3UL * size, 1));
        CHECK(all_bytes_are(bytes + 3L * size, sizeof bytes - 3UL * size, 1 + world_rank));
    }
    CHECK_CALLS("MPI_Bcast", SERVED);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(freed_types_give_their_handles_back);
    RUN(packing_is_right_with_as_many_live_types_as_the_host_allows);
    RUN(a_freed_part_of_a_type_is_not_a_later_type_of_its_shape);
    RUN(a_type_that_is_freed_past_the_library_is_forgotten);
    RUN(a_predefined_type_moves_as_many_bytes_as_the_host_says);
    return test_finalize();
}
