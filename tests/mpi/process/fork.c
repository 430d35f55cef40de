/* A forked child finds MPI's memory as it would on the host. */
#include "support/workload.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static const int lengths[] = {40, 5000, 3000000};

/* A child that waits until `gate` is closed, so that its parent can store first. */
struct child {
    pid_t id;
    int gate;
};

static struct child fork_child(void)
{
    int ends[2];
    char nothing;
    CHECK_EQUAL(pipe(ends), 0);
    const pid_t id = fork();
    CHECK(id >= 0);
    close(ends[id == 0]);
    if (id == 0 && read(ends[0], &nothing, 1) != 0)
        _exit(2);
    return (struct child){id, ends[1]};
}

static void let_child_run(struct child child)
{
    int status;
    close(child.gate);
    CHECK_EQUAL(waitpid(child.id, &status, 0), child.id);
    CHECK_THAT(status == 0, "the child found other bytes, or crashed: status %#x", status);
}

static void a_shared_window_stays_shared_with_a_child(void)
{
    for (int i = 0; i < LENGTH(lengths); i++) {
        MPI_Win win;
        MPI_Aint bytes;
        char *own, *neighbours;
        int unit;
        MPI_Win_allocate_shared(lengths[i], 1, MPI_INFO_NULL, WORLD, &own, &win);
        MPI_Win_shared_query(win, next_rank(), &bytes, &unit, &neighbours);
        CHECK_WINDOW(win, SERVED);
        const struct child child = fork_child();
        if (child.id == 0) {
            const bool sees_parent = has_pattern(neighbours, bytes, next_rank());
            fill_pattern(neighbours, bytes, 100 + next_rank());
            _exit(!sees_parent);
        }
        fill_pattern(own, bytes, world_rank);
        MPI_Win_fence(0, win);
        let_child_run(child);
        MPI_Win_fence(0, win);
        CHECK(has_pattern(own, bytes, 100 + world_rank));
        MPI_Win_free(&win);
    }
}

static void allocated_memory_is_a_snapshot_in_both_directions(void)
{
    char *blocks[LENGTH(lengths)];
    for (int i = 0; i < LENGTH(lengths); i++) {
        MPI_Alloc_mem(lengths[i], MPI_INFO_NULL, &blocks[i]);
        fill_pattern(blocks[i], lengths[i] / 2, i); /* the rest may have no pages yet */
    }
    const struct child child = fork_child();
    if (child.id == 0) {
        bool as_at_the_fork = true;
        for (int i = 0; i < LENGTH(lengths); i++) {
            as_at_the_fork &=
                has_pattern(blocks[i], lengths[i] / 2, i) && blocks[i][lengths[i] - 1] != 'p';
            memset(blocks[i], 'c', lengths[i]);
        }
        _exit(!as_at_the_fork);
    }
    for (int i = 0; i < LENGTH(lengths); i++)
        memset(blocks[i], 'p', lengths[i]);
    let_child_run(child);
    for (int i = 0; i < LENGTH(lengths); i++) {
        CHECK(all_bytes_are(blocks[i], lengths[i], 'p'));
        MPI_Free_mem(blocks[i]);
    }
    CHECK_CALLS("MPI_Alloc_mem", SERVED);
}

static void the_parents_allocated_memory_stays_within_its_peers_reach(void)
{
    MPI_Win win;
    long *own;
    MPI_Alloc_mem(64, MPI_INFO_NULL, &own);
    MPI_Win_create(own, 64, 1, MPI_INFO_NULL, WORLD, &win);
    const struct child child = fork_child();
    if (child.id == 0)
        _exit(0);
    add_to_neighbour(win, own);
    let_child_run(child);
    add_to_neighbour(win, own);
    CHECK_WINDOW(win, SERVED);
    MPI_Win_free(&win);
    MPI_Free_mem(own);
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(allocated_memory_is_a_snapshot_in_both_directions);
    RUN(a_shared_window_stays_shared_with_a_child);
    RUN(the_parents_allocated_memory_stays_within_its_peers_reach);
    return test_finalize();
}
