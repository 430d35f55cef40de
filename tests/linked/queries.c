/* shmlane_call_served. */
#include "linked.h"

static bool is_served(const char *name, MPI_Comm comm, MPI_Count bytes)
{
    int served = -1, again = -1;
    const char *reason = NULL;
    CHECK_SUCCESS(shmlane_call_served(name, comm, bytes, &served, &reason));
    CHECK_SUCCESS(shmlane_call_served(name, comm, bytes, &again, NULL));
    CHECK(reason && served == (*reason == '\0') && again == served);
    return served;
}

static bool world_is_on_one_node(void)
{
    for (int rank = 0; rank < world_size; rank++)
        if (node_of(rank) != node_of(0))
            return false;
    return true;
}

static void messages_are_served_within_a_node(void)
{
    static const char *const names[] = {"MPI_Send", "MPI_Irecv_c", "MPI_Sendrecv", "MPI_Iprobe"};
    const char *disabled = getenv("SHMLANE_DISABLE");
    const bool enabled = !disabled || !strstr(disabled, "p2p");
    const bool on_world = enabled && world_is_on_one_node();
    for (int i = 0; i < LENGTH(names); i++) {
        test_subject(names[i]);
        CHECK_EQUAL(is_served(names[i], MPI_COMM_WORLD, 8), on_world);
        CHECK_EQUAL(is_served(names[i], MPI_COMM_WORLD, (MPI_Count)1 << 40), on_world);
        CHECK_EQUAL(is_served(names[i], MPI_COMM_SELF, 0), enabled);
    }
    MPI_Sendrecv(NULL, 0, MPI_INT, next_rank(), 0, NULL, 0, MPI_INT, previous_rank(), 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_CALLS("MPI_Sendrecv", on_world ? SERVED : FORWARDED);
}

static void nothing_is_served_between_groups(void)
{
    MPI_Comm half, inter;
    if (world_size == 1)
        return;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - world_rank % 2, 0, &inter);
    CHECK(!is_served("MPI_Send", inter, 8) && !is_served("MPI_Allreduce", inter, 8));
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void the_answer_follows_the_call_and_its_length(void)
{
    const bool on_one_node = world_is_on_one_node();
    CHECK_EQUAL(is_served("MPI_Win_allocate", MPI_COMM_WORLD, 8), on_one_node);
    CHECK_EQUAL(is_served("MPI_Iallreduce", MPI_COMM_WORLD, 8), on_one_node);
    CHECK(!is_served("MPI_Iallreduce", MPI_COMM_WORLD, INT64_MAX));
}

static void bad_questions_are_refused(void)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    int served = -1;
    CHECK_CLASS(shmlane_call_served("MPI_Nonsense", world, 0, &served, NULL), MPI_ERR_ARG);
    CHECK_CLASS(shmlane_call_served("MPI_Put", world, 0, &served, NULL), MPI_ERR_ARG);
    CHECK_CLASS(shmlane_call_served("MPI_Mrecv", world, 0, &served, NULL), MPI_ERR_ARG);
    CHECK_CLASS(shmlane_call_served(NULL, world, 0, &served, NULL), MPI_ERR_ARG);
    CHECK_CLASS(shmlane_call_served("MPI_Send", world, 0, NULL, NULL), MPI_ERR_ARG);
    CHECK_CLASS(shmlane_call_served("MPI_Send", world, -1, &served, NULL), MPI_ERR_COUNT);
    CHECK_EQUAL(served, -1);
}

void run_queries(void)
{
    RUN(messages_are_served_within_a_node);
    RUN(nothing_is_served_between_groups);
    RUN(the_answer_follows_the_call_and_its_length);
    RUN(bad_questions_are_refused);
}
