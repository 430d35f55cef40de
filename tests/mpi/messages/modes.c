/* Every mode and form of a send, at the lengths where the transfer changes. */
#include "messages.h"

/* Unless `posted`, the send starts before the receive and so must not block. */
static void pass_round(struct way send, struct way receive, int bytes, bool posted)
{
    static int tag;
    unsigned char *out = patterned(bytes, ++tag + ring.rank), *in = blank(bytes + 1);
    MPI_Request receiving = MPI_REQUEST_NULL;
    MPI_Status status;
    test_context("%d bytes, mode %d, forms %d and %d, %s", bytes, send.mode, send.form,
                 receive.form, posted ? "posted" : "unexpected");
    if (posted) {
        receiving = receive_by(receive, in, bytes + 1, tag, &status);
        MPI_Barrier(ring.comm);
    }
    const MPI_Request sending = send_by(send, out, bytes, tag);
    if (!posted) {
        MPI_Probe(ring.previous, tag, ring.comm, MPI_STATUS_IGNORE);
        receiving = receive_by(receive, in, bytes + 1, tag, &status);
    }
    finish(sending, MPI_STATUS_IGNORE);
    CHECK(has_pattern(out, bytes, tag + ring.rank));
    memset(out, 0, bytes);
    finish(receiving, &status);
    CHECK_STATUS(&status, ring.previous, tag, bytes);
    CHECK(received_exactly(in, bytes, tag + ring.previous));
    free(out);
    free(in);
}

static void every_send_meets_a_receive(void)
{
    for (int i = 0; i < LENGTH(typical_lengths); i++) {
        for (int turn = 0; turn < 2 * MODES * FORMS; turn++) {
            const struct way send = {turn % MODES, turn / MODES % FORMS, turn >= MODES * FORMS};
            const struct way early = {.form = NONBLOCKING + (turn + i) % 2, send.large_count};
            const struct way late = {.form = (turn + i) % FORMS, send.large_count};
            attach_buffer(2, typical_lengths[i]);
            pass_round(send, early, typical_lengths[i], true);
            if (send.mode != READY && (send.form != BLOCKING || send.mode == BUFFERED))
                pass_round(send, late, typical_lengths[i], false);
            detach_buffer();
        }
    }
}

static void lengths_next_to_every_limit_arrive(void)
{
    static const int limits[] = {1, 40, 8 * KIB, 16 * KIB, 32 * KIB, 64 * KIB, 96 * KIB};
    const struct way standard = {STANDARD, NONBLOCKING, false};
    const struct way synchronous = {SYNCHRONOUS, NONBLOCKING, false};
    for (int i = 0; i < LENGTH(limits); i++)
        for (int bytes = limits[i] - 1; bytes <= limits[i] + 1; bytes++)
            for (int turn = 0; turn < 4; turn++)
                pass_round(turn / 2 ? synchronous : standard, standard, bytes, turn % 2);
    pass_round(standard, standard, 2 * MIB, true);
    pass_round(standard, standard, 3 * MIB + 1, false);
}

static void standard_sends_of_8_kib_need_no_receive(void)
{
    enum { BYTES = 8 * KIB, MESSAGES = 300 }; /* more than a ring or a pool holds */
    const struct way blocking = {STANDARD, BLOCKING, false};
    unsigned char *data = blank(BYTES);
    for (int i = 0; i < MESSAGES; i++) {
        fill_pattern(data, BYTES, i);
        send_by(blocking, data, BYTES, 0);
    }
    for (int i = 0; i < MESSAGES; i++) {
        receive_by(blocking, data, BYTES, 0, MPI_STATUS_IGNORE);
        CHECK(received_exactly(data, BYTES, i));
    }
    free(data);
}

static void a_synchronous_send_waits_for_its_receive(void)
{
    unsigned char *out = patterned(IN_CHUNKS, 1), *in = blank(IN_CHUNKS);
    for (int bytes = 0; bytes <= IN_CHUNKS; bytes = 40 * bytes + 8) {
        MPI_Request request = send_by((struct way){SYNCHRONOUS, NONBLOCKING, false}, out, bytes, 0);
        int ended;
        MPI_Probe(ring.previous, 0, ring.comm, MPI_STATUS_IGNORE);
        MPI_Barrier(ring.comm);
        MPI_Test(&request, &ended, MPI_STATUS_IGNORE);
        CHECK(!ended);
        MPI_Barrier(ring.comm);
        receive_by((struct way){.form = BLOCKING}, in, bytes, 0, MPI_STATUS_IGNORE);
        finish(request, MPI_STATUS_IGNORE);
        CHECK(received_exactly(in, bytes, 1));
    }
    free(out);
    free(in);
}

static void buffered_sends_return_before_any_receive(void)
{
    enum { MESSAGES = 2 * FORMS };
    unsigned char *data = blank(STREAMED);
    attach_buffer(MESSAGES, STREAMED);
    for (int i = 0; i < MESSAGES; i++) {
        fill_pattern(data, STREAMED, i);
        finish(send_by((struct way){BUFFERED, i % FORMS, false}, data, STREAMED, 0),
               MPI_STATUS_IGNORE);
    }
    MPI_Barrier(ring.comm);
    if (ring.rank == 0 && ring.size > 1) /* this waits for the next rank's receives */
        detach_buffer();
    for (int i = 0; i < MESSAGES; i++) {
        receive_by((struct way){.form = BLOCKING}, data, STREAMED, 0, MPI_STATUS_IGNORE);
        CHECK(received_exactly(data, STREAMED, i));
    }
    if (ring.rank != 0 || ring.size == 1)
        detach_buffer();
    free(data);
}

static void a_rank_sends_to_itself(void)
{
    const struct ring whole = ring;
    ring.next = ring.previous = ring.rank;
    for (int i = 0; i < LENGTH(typical_lengths); i++) {
        attach_buffer(2, typical_lengths[i]);
        for (enum mode mode = STANDARD; mode < READY; mode++) {
            const struct way blocking = {mode, BLOCKING, false}, other = {mode, NONBLOCKING, false};
            pass_round(blocking, other, typical_lengths[i], true);
            pass_round(other, blocking, typical_lengths[i], false);
        }
        detach_buffer();
    }
    ring = whole;
}

static void memory_from_alloc_mem_is_sent_and_received(void)
{
    const struct way way = {STANDARD, NONBLOCKING, false};
    unsigned char *out, *in;
    MPI_Alloc_mem(STREAMED + 3, MPI_INFO_NULL, &out);
    MPI_Alloc_mem(STREAMED + MARGIN, MPI_INFO_NULL, &in);
    for (int i = 0; i < LENGTH(typical_lengths); i++) {
        const int bytes = typical_lengths[i];
        fill_pattern(out + i, bytes, ring.rank);
        memset(in, FILLER, bytes + MARGIN);
        const MPI_Request receiving = receive_by(way, in, STREAMED, i, NULL);
        finish(send_by(way, out + i, bytes, i), MPI_STATUS_IGNORE);
        memset(out + i, 0, bytes); /* the receiver must have read it by now */
        finish(receiving, MPI_STATUS_IGNORE);
        CHECK(received_exactly(in, bytes, ring.previous));
    }
    MPI_Free_mem(out);
    MPI_Free_mem(in);
}

static void the_null_process_takes_and_gives_nothing(void)
{
    const struct ring whole = ring;
    unsigned char *data = blank(STREAMED);
    ring.next = ring.previous = MPI_PROC_NULL;
    for (int turn = 0; turn < MODES * FORMS; turn++) {
        const struct way way = {turn % MODES, turn / MODES, turn % 2};
        MPI_Status status = {.MPI_SOURCE = 0};
        test_context("mode %d, form %d", way.mode, way.form);
        finish(send_by(way, data, STREAMED, 1), MPI_STATUS_IGNORE);
        finish(receive_by(way, data, STREAMED, 1, &status), &status);
        CHECK_STATUS(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    }
    CHECK(all_bytes_are(data, STREAMED, FILLER));
    ring = whole;
    free(data);
}

void mode_cases(void)
{
    RUN(every_send_meets_a_receive);
    RUN(lengths_next_to_every_limit_arrive);
    RUN_IF_SERVED(standard_sends_of_8_kib_need_no_receive);
    RUN(a_synchronous_send_waits_for_its_receive);
    RUN(buffered_sends_return_before_any_receive);
    RUN(a_rank_sends_to_itself);
    RUN(memory_from_alloc_mem_is_sent_and_received);
    RUN_IF_SERVED(the_null_process_takes_and_gives_nothing);
}
