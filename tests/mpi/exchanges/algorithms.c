/* Every algorithm on every number of ranks up to the job's. */
#include "exchanges.h"

static const struct algorithm {
    const char *setting;
    enum exchange_kind first, last; /* where it applies */
} algorithms[] = {
    {"alltoall=flat,gather=flat,scatter=flat,allgather=flat", ALLTOALL, ALLGATHERV},
    {"alltoall=pairwise,gather=pairwise,scatter=pairwise,allgather=pairwise", ALLTOALL, ALLGATHERV},
    {"alltoall=bruck", ALLTOALL, ALLTOALLW},
    {"allgather=tree", ALLGATHER, ALLGATHERV},
};

/* Each length runs blocking, and one of them in each other form as well. */
static void check_kind(const struct topology *topology, enum exchange_kind kind, unsigned turn)
{
    const size_t lengths[] = {1, 8, 100, 2500, 150000 / topology->size};
    for (int i = 0; i < LENGTH(lengths); i++, turn++) {
        exchange_run((turn % 3 ? exchange_for : typed_exchange_for)(topology, kind, BLOCKING,
                                                                    lengths[i], turn));
        if (turn % LENGTH(lengths) < 2)
            exchange_run(exchange_for(topology, kind,
                                      turn % LENGTH(lengths) ? PERSISTENT : NONBLOCKING, lengths[i],
                                      turn));
    }
    struct exchange in_place =
        exchange_for(topology, kind, BLOCKING, lengths[turn % LENGTH(lengths)], turn);
    in_place.in_place = true;
    exchange_run(in_place);
}

static void check_algorithms(const struct topology *topology)
{
    for (int i = 0; i < LENGTH(algorithms); i++) {
        test_subject(algorithms[i].setting);
        set_comm_info(topology->comm, "shmlane_algorithm", algorithms[i].setting);
        for (enum exchange_kind kind = algorithms[i].first; kind <= algorithms[i].last; kind++)
            check_kind(topology, kind, 7 * topology->size + 3 * i + kind);
    }
}

/* Each split gives two sizes at once, and odd ones reverse the ranks. */
static void every_algorithm_is_right_on_every_number_of_ranks(void)
{
    for (int part = 0; 2 * part <= world_size; part++) {
        MPI_Comm comm;
        const bool in_part = world_rank % 2 && world_rank / 2 < part;
        MPI_Comm_split(MPI_COMM_WORLD, in_part, part % 2 ? -world_rank : world_rank, &comm);
        struct topology *topology = topology_none(comm);
        check_algorithms(topology);
        topology_free(topology);
    }
}

static void the_librarys_own_choice_is_right(void)
{
    for (size_t bytes = 2; bytes < MEDIUM; bytes *= 8)
        run_kinds(ring, ALLTOALL, NEIGHBOR_ALLTOALLW, bytes);
}

void algorithm_cases(void)
{
    RUN(every_algorithm_is_right_on_every_number_of_ranks);
    RUN(the_librarys_own_choice_is_right);
}
