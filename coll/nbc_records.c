#include "coll/nbc_records.h"

#include "coll/payload.h"

static void cursor_move(struct cursor *cursor, struct ring_head *ring)
{
    /* The ring in a log's head has no places, so this stands in for them. It is never written. */
    static struct record nothing[MOST_HEIGHT + 1];
    cursor->ring = ring;
    cursor->records = ring->capacity > 0 ? (struct record *)(ring + 1) : nothing;
    cursor->mask = ring->capacity > 0 ? ring->capacity - 1 : 0;
}

void cursor_open(struct cursor *cursor, struct log_head *head)
{
    cursor->head = head;
    cursor_move(cursor, &head->first_ring);
}

static size_t ring_bytes(const struct records *records, uint64_t capacity)
{
    return sizeof(struct ring_head) + capacity * records->stride * sizeof(struct record);
}

void records_free(const struct records *records)
{
    for (uint64_t next = records->newest.head->first_ring.next; next != 0;) {
        struct ring_head *ring = node_at(next);
        next = ring->next;
        payload_free(ring, ring_bytes(records, ring->capacity));
    }
}

bool records_grow(struct records *records, uint64_t number)
{
    struct ring_head *old = records->newest.ring;
    const uint64_t capacity = larger(2 * old->capacity, records->first_capacity);
    const size_t bytes = ring_bytes(records, capacity);
    /* Rings last as long as their log, so those of one may take only half the budget together. */
    struct ring_head *ring =
        bytes <= payload_budget() / 4 + sizeof *ring ? payload_allocate(bytes) : NULL;
    if (!ring)
        return false;
    memset(ring, 0, bytes);
    ring->capacity = capacity;
    records->ring_from = number;
    cursor_move(&records->newest, ring);
    atomic_store_explicit(&old->next, node_offset(ring),
                          memory_order_release); /* see records_search */
    return true;
}

void records_mark_spilled(struct records *records, uint64_t number)
{
    /* Pairs with records_search. */
    atomic_store_explicit(&records->newest.ring->spilled, number, memory_order_release);
    eventcount_notify(&records->newest.head->event);
}

/* The writer stores its records, then a mark, then the link, and this reads them the other way
 * round. So a mark or a link that it sees vouches for a record that it then fails to see. */
enum whereabouts records_search(struct records *records, int rank, uint64_t number)
{
    for (struct cursor *cursor = &records->cursors[rank];;) {
        const uint64_t next = atomic_load_explicit(&cursor->ring->next, memory_order_acquire);
        const uint64_t spilled = atomic_load_explicit(&cursor->ring->spilled, memory_order_acquire);
        if (record_holds(cursor_place(records, cursor, number), number))
            return IN_RING;
        if (spilled >= number)
            return SPILLED;
        if (next == 0)
            return NOT_STARTED;
        cursor_move(cursor, node_at(next));
    }
}
