/* Where the members of a log of nonblocking collectives (nbc_log.h) keep their records.
 *
 * Operations are numbered from 1. Each member writes its record of operation n into place n of a
 * ring, so anybody can find it without having followed the earlier ones. A member whose ring is
 * full goes on in a new one of twice the size, and links the old one to it; rings stay until the
 * log is freed. If it spills an operation instead, it raises a mark in the head of its ring.
 *
 * A reader keeps a cursor for each member. The numbers that it asks for must never decrease. */
#ifndef COLL_NBC_RECORDS_H
#define COLL_NBC_RECORDS_H

#include "coll/control_block.h"
#include "coll/tree.h"

struct cursor {
    struct log_head *head;
    struct ring_head *ring;
    struct record *records;
    uint64_t mask;
};

struct records {
    int rank;
    unsigned stride; /* lines in each place: the record, and then one for each stage of a pass */
    uint64_t first_capacity;
    uint64_t ring_from; /* the first operation in this member's newest ring */
    struct cursor newest;
    struct cursor *cursors;
};

void cursor_open(struct cursor *cursor, struct log_head *head);
void records_free(const struct records *records);

static inline struct record *cursor_place(const struct records *records,
                                          const struct cursor *cursor, uint64_t number)
{
    return &cursor->records[(number & cursor->mask) * records->stride];
}

static inline bool record_holds(const struct record *record, uint64_t number)
{
    /* Pairs with record_publish. */
    return atomic_load_explicit(&record->number, memory_order_acquire) == number;
}

static inline void record_publish(struct record *record, uint64_t number, struct log_head *owner)
{
    atomic_store_explicit(&record->number, number, memory_order_release); /* see record_holds */
    eventcount_notify(&owner->event);
}

static inline size_t record_bytes(const struct record *record)
{
    return record->shape / 4;
}

static inline enum payload_place record_place(const struct record *record)
{
    return (enum payload_place)(record->shape % 4);
}

static inline void record_point_to(struct record *record, const void *payload)
{
    memcpy(record->payload, &(uint64_t){node_offset(payload)}, sizeof(uint64_t));
}

static inline unsigned char *record_payload(const struct record *record)
{
    uint64_t offset;
    if (likely(record_place(record) == IN_RECORD))
        return (unsigned char *)record->payload;
    if (record_place(record) == AFTER_RECORD)
        return (unsigned char *)(record + 1);
    memcpy(&offset, record->payload, sizeof offset);
    return node_at(offset);
}

/* ---- Writing ---- */

bool records_grow(struct records *records, uint64_t number);

/* This member's place for its next operation, or NULL without memory. All members have retired the
 * operations up to `everywhere`. */
static inline struct record *records_reserve(struct records *records, uint64_t number,
                                             uint64_t everywhere)
{
    const uint64_t in_use = number - larger(everywhere + 1, records->ring_from);
    if (unlikely(in_use >= records->newest.ring->capacity) && !records_grow(records, number))
        return NULL;
    return cursor_place(records, &records->newest, number);
}

/* A hint that wins the line of this member's next record back; see team_expect_next_step. */
static inline void records_expect(const struct records *records, uint64_t number)
{
    prefetch_for_writing(cursor_place(records, &records->newest, number));
}

void records_mark_spilled(struct records *records, uint64_t number);

/* ---- Reading ---- */

enum whereabouts { NOT_STARTED, IN_RING, SPILLED };

/* Moves the member's cursor on to the ring that holds the record, if one does. */
enum whereabouts records_search(struct records *records, int rank, uint64_t number);

/* Whether only a search can tell that a member has started the operation. Unlike a search, it
 * reads no line that its owner is about to write. */
static inline bool records_need_search(const struct records *records, int rank, uint64_t number)
{
    const struct ring_head *ring = records->cursors[rank].ring;
    return atomic_load_explicit(&ring->next, memory_order_relaxed) != 0 ||
           atomic_load_explicit(&ring->spilled, memory_order_relaxed) >= number;
}

static inline struct record *records_at(const struct records *records, int rank, uint64_t number)
{
    return cursor_place(records, &records->cursors[rank], number);
}

static inline enum whereabouts records_find(struct records *records, int rank, uint64_t number)
{
    if (record_holds(records_at(records, rank, number), number))
        return IN_RING;
    return unlikely(records_need_search(records, rank, number))
               ? records_search(records, rank, number)
               : NOT_STARTED;
}

#endif
