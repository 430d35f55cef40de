/* All ranks draw one list of messages, and each makes its sends and its receives in that order. A
 * receive has a wildcard only where no later message could then overtake, so the standard fixes
 * which message it gets. */
#include "message.h"

#include "buffer.h"
#include "draw.h"
#include "harness.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MESSAGES = 12, TAGS = 3 };

struct side {
    struct shape *shape;
    struct buffer buffer;
    MPI_Request request;
};

struct message {
    int from, to, tag;
    const struct element *element;
    size_t length;
    unsigned char *values;
    struct side send, receive;
};

static bool is_served(const struct team *team)
{
    const char *disabled = getenv("SHMLANE_DISABLE");
    return team->on_one_node && !host_only() && !(disabled && strstr(disabled, "p2p"));
}

static void message_draw(struct message *message, const struct team *team)
{
    *message = (struct message){0};
    message->from = (int)draw_below((size_t)team->size);
    message->to = (int)draw_below((size_t)team->size);
    message->tag = (int)draw_below(TAGS);
    message->element = element_draw(false);
    /* MPICH 4.0 cannot move derived types of these. */
    if (!is_served(team) && message->element->handle == MPI_C_LONG_DOUBLE_COMPLEX)
        message->element = user_element;
    message->length = one_in(20) ? 0 : draw_length(message->element->extent, 8);
    message->values = values_draw(message->element, REPLACE, message->length);
}

static void describe(const struct message *message, const struct side *side)
{
    test_context("message from %d to %d, tag %d, %zu elements, %s", message->from, message->to,
                 message->tag, message->length, side->shape->recipe);
}

/* Returns the count of the side's type. */
static int side_draw(struct side *side, const struct message *message, size_t spare,
                     const unsigned char *values)
{
    side->shape = shape_draw(message->element, message->length + spare, one_in(2));
    side->buffer = buffer_draw(side->shape, message->length + spare, values);
    describe(message, side);
    return (int)(side->buffer.length / side->shape->length);
}

static void after_call(struct side *side, const struct team *team, const char *name)
{
    CHECK_CALLS(name, is_served(team) ? SERVED : FORWARDED);
    if (is_served(team) && one_in(3))
        shape_free_handle(side->shape);
    if (strstr(name, "_init"))
        MPI_Start(&side->request);
}

static void start_send(struct message *message, const struct team *team)
{
    static const struct {
        const char *name;
        int (*call)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    } sends[] = {{"MPI_Isend", MPI_Isend},
                 {"MPI_Issend", MPI_Issend},
                 {"MPI_Send_init", MPI_Send_init},
                 {"MPI_Ssend_init", MPI_Ssend_init}};
    struct side *side = &message->send;
    const int count = side_draw(side, message, 0, message->values);
    const size_t way = one_in(2) ? 0 : draw_below(LENGTH(sends));
    sends[way].call(side->buffer.address, count, side->shape->handle, message->to, message->tag,
                    team->comm, &side->request);
    after_call(side, team, sends[way].name);
}

/* `later` messages follow this one in the list. */
static void start_receive(struct message *message, int later, const struct team *team)
{
    struct side *side = &message->receive;
    const int count = side_draw(side, message, is_served(team) ? draw_below(3) : 0, NULL);
    const int tag = one_in(3) ? MPI_ANY_TAG : message->tag;
    int source = one_in(2) ? MPI_ANY_SOURCE : message->from;
    for (const struct message *other = message + 1; other <= message + later; other++)
        if (other->to == message->to && other->from != message->from &&
            (tag == MPI_ANY_TAG || other->tag == tag))
            source = message->from;
    const bool persistent = one_in(4);
    (persistent ? MPI_Recv_init : MPI_Irecv)(side->buffer.address, count, side->shape->handle,
                                             source, tag, team->comm, &side->request);
    after_call(side, team, persistent ? "MPI_Recv_init" : "MPI_Irecv");
}

static void complete(struct message *message, struct side *side)
{
    MPI_Status status;
    int count;
    describe(message, side);
    if (one_in(2))
        MPI_Wait(&side->request, &status);
    else
        for (int ended = false; !ended;)
            MPI_Test(&side->request, &ended, &status);
    if (side == &message->receive) {
        MPI_Get_count(&status, message->element->handle, &count);
        CHECK(status.MPI_SOURCE == message->from && status.MPI_TAG == message->tag);
        CHECK_EQUAL(count, message->length);
    }
    buffer_check(&side->buffer, message->values, message->length,
                 side == &message->receive ? "receive buffer" : "send buffer");
    if (side->request != MPI_REQUEST_NULL)
        MPI_Request_free(&side->request);
    buffer_free(&side->buffer);
    shape_free(side->shape);
}

/* Interleaves this rank's sends with its receives at random. */
static void start_all(struct message *messages, int count, const struct team *team)
{
    for (int sent = 0, posted = 0; sent < count || posted < count;) {
        if (posted == count || (sent < count && one_in(2))) {
            if (messages[sent].from == team->rank)
                start_send(&messages[sent], team);
            sent++;
        } else {
            if (messages[posted].to == team->rank)
                start_receive(&messages[posted], count - 1 - posted, team);
            posted++;
        }
    }
}

void step_messages(const struct team *team, void (*meanwhile)(void))
{
    struct message messages[MAX_MESSAGES];
    const int count = 1 + (int)draw_below(MAX_MESSAGES);
    MPI_Barrier(team->comm); /* so that no wildcard meets a message of an earlier step */
    uint64_t common = draw_apart(0);
    for (int i = 0; i < count; i++)
        message_draw(&messages[i], team);
    draw_apart((uint64_t)world_rank);
    forget_calls();
    start_all(messages, count, team);
    draw_from(common);

    if (one_in(3))
        meanwhile();

    int order[2 * MAX_MESSAGES];
    common = draw_apart((uint64_t)world_rank);
    draw_order(order, 2 * count);
    for (int i = 0; i < 2 * count; i++) {
        struct message *message = &messages[order[i] / 2];
        struct side *side = order[i] % 2 ? &message->send : &message->receive;
        if (side->shape)
            complete(message, side);
    }
    for (int i = 0; i < count; i++)
        free(messages[i].values);
    draw_from(common);
    MPI_Barrier(team->comm); /* so that no wildcard meets a message of a later step */
}
