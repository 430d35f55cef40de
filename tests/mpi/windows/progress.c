/* Passive targets stay passive, and a rank that waits on a window keeps the host's messages moving.
 */
#include "support/system.h"
#include "windows.h"

#include <stdlib.h>

enum { MESSAGE_BYTES = 1 << 20 };

static void epochs_complete_while_the_target_stays_out_of_mpi(const struct window *window)
{
    if (world_rank == 0) {
        for (int origin = 1; origin < world_size; origin++)
            beacon_await(origin);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        CHECK_EQUAL(*(long *)window->base, 10 * (world_size - 1));
        MPI_Win_unlock(0, window->win);
        return;
    }
    for (int round = 0; round < 10; round++) {
        MPI_Win_lock(round % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        fetch_and_op(window, 0, 0, 1, MPI_SUM);
        MPI_Win_unlock(0, window->win);
    }
    beacon_raise();
}

static void updates_complete_while_the_target_is_in_the_host(const struct window *window)
{
    if (world_rank == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        CHECK_EQUAL(*(long *)window->base, 5);
        MPI_Win_unlock(0, window->win);
    } else if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win);
        fetch_and_op(window, 0, 0, 5, MPI_SUM);
        MPI_Win_unlock(0, window->win);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
}

/* Rank 0 makes no call. Without the kernel, its helper is asked ever more seldom, but still asked.
 */
static void polling_sees_the_store_of_a_target_that_computes(const struct window *window)
{
    if (world_rank == 0) {
        beacon_await(1);
        *(volatile long *)window->base = 7;
        beacon_await(1);
    } else if (world_rank == 1) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        for (int round = 0; round < 80; round++)
            CHECK_EQUAL(fetch_and_op(window, 0, 0, 0, MPI_NO_OP), 0);
        beacon_raise();
        for (const double end = seconds_now() + 20; fetch_and_op(window, 0, 0, 0, MPI_NO_OP) != 7;)
            CHECK(seconds_now() < end);
        MPI_Win_unlock(0, window->win);
        CHECK_CALLS("MPI_Fetch_and_op", SERVED);
        beacon_raise();
    }
}

static void updates_reach_a_target_asleep_in_a_barrier(const struct window *window)
{
    if (world_rank != 0)
        return;
    sleep_seconds(0.03);
    MPI_Win_lock_all(0, window->win);
    for (int target = 0; target < world_size; target++)
        for (int round = 0; round < 20; round++)
            CHECK_EQUAL(fetch_and_op(window, target, 0, 1, MPI_SUM), round);
    MPI_Win_unlock_all(window->win);
}

/* Rank 1's long synchronous send completes only if rank 0, which posted the receive, drives the
 * host. On other ranks these two do nothing. */
static MPI_Request begin_message(void *buffer)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (world_rank == 0) {
        MPI_Irecv(buffer, MESSAGE_BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        beacon_raise();
    } else if (world_rank == 1) {
        fill_pattern(buffer, MESSAGE_BYTES, 3);
        beacon_await(0);
        MPI_Ssend(buffer, MESSAGE_BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    return request;
}

static void end_message(MPI_Request request, void *buffer)
{
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (world_rank == 0)
        CHECK(has_pattern(buffer, MESSAGE_BYTES, 3));
    free(buffer);
}

enum poll { BY_FETCH, BY_GET, BY_SWAP, BY_REQUEST, BY_SYNC, BY_FLUSH, BY_EPOCH, POLL_COUNT };

static long poll_once(const struct window *window, enum poll poll)
{
    size_t offset = poll * sizeof(long);
    MPI_Aint where = at(window, 0, offset);
    MPI_Request request;
    long found = 0, zero = 0;
    switch (poll) {
    case BY_FETCH:
        return fetch_and_op(window, 0, offset, 0, MPI_NO_OP);
    case BY_GET:
        read_bytes(window, 0, offset, &found, sizeof found);
        return found;
    case BY_SWAP:
        MPI_Compare_and_swap(&zero, &zero, &found, MPI_LONG, 0, where, window->win);
        MPI_Win_flush_local(0, window->win);
        return found;
    case BY_REQUEST:
        MPI_Rget(&found, 1, MPI_LONG, 0, where, 1, MPI_LONG, window->win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        return found;
    case BY_SYNC:
        MPI_Win_sync(window->win);
        break;
    case BY_FLUSH:
        MPI_Win_flush_all(window->win);
        break;
    default:
        MPI_Win_unlock(0, window->win);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
    }
    return *(volatile long *)(window->base + offset);
}

static void polling_a_window_keeps_the_host_moving(const struct window *window)
{
    for (enum poll poll = BY_FETCH; poll < POLL_COUNT; poll++) {
        void *buffer = allocate(MESSAGE_BYTES);
        double deadline = seconds_now() + 20;
        test_context("way %d of polling", poll);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win);
        MPI_Request request = begin_message(buffer);
        if (world_rank == 1)
            fetch_and_op(window, 0, poll * sizeof(long), 1, MPI_REPLACE);
        while (world_rank == 0 && !poll_once(window, poll))
            CHECK_THAT(seconds_now() < deadline, "the message is stuck");
        MPI_Win_unlock(0, window->win);
        end_message(request, buffer);
    }
}

static void waiting_in_a_fence_keeps_the_host_moving(const struct window *window)
{
    void *buffer = allocate(MESSAGE_BYTES);
    MPI_Request request = begin_message(buffer);
    MPI_Win_fence(0, window->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window->win);
    end_message(request, buffer);
}

static void waiting_for_a_lock_keeps_the_host_moving(const struct window *window)
{
    void *buffer = allocate(MESSAGE_BYTES);
    if (world_rank == 1)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Request request = begin_message(buffer);
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win);
        fetch_and_op(window, 1, 0, 1, MPI_SUM);
    }
    if (world_rank <= 1)
        MPI_Win_unlock(1, window->win);
    end_message(request, buffer);
}

static void waiting_for_an_origin_keeps_the_host_moving(const struct window *window)
{
    MPI_Group world, partner;
    if (world_rank > 1)
        return;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){1 - world_rank}, &partner);
    for (int by_testing = 0; by_testing <= 1; by_testing++) {
        void *buffer = allocate(MESSAGE_BYTES);
        MPI_Request request = begin_message(buffer);
        if (world_rank == 1) {
            MPI_Win_start(partner, 0, window->win);
            MPI_Win_complete(window->win);
        } else {
            MPI_Win_post(partner, 0, window->win);
            for (int done = !by_testing; !done;)
                MPI_Win_test(window->win, &done);
            if (!by_testing)
                MPI_Win_wait(window->win);
        }
        end_message(request, buffer);
    }
    MPI_Group_free(&partner);
    MPI_Group_free(&world);
}

void progress_cases(void)
{
    if (world_size < 2)
        return;
    RUN_SERVED_ON(EVERY_FLAVOUR, epochs_complete_while_the_target_stays_out_of_mpi);
    RUN_ON(MAIN_FLAVOURS, updates_complete_while_the_target_is_in_the_host);
    RUN_SERVED_ON(MAIN_FLAVOURS, polling_sees_the_store_of_a_target_that_computes);
    RUN_ON(MAIN_FLAVOURS, updates_reach_a_target_asleep_in_a_barrier);
    RUN_SERVED_ON(ALLOCATED | OVER_HEAP, polling_a_window_keeps_the_host_moving);
    RUN_ON(ALLOCATED, waiting_in_a_fence_keeps_the_host_moving);
    RUN_ON(ALLOCATED, waiting_for_a_lock_keeps_the_host_moving);
    RUN_ON(ALLOCATED, waiting_for_an_origin_keeps_the_host_moving);
}
