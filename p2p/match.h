/* Queues of posted receives and of unexpected messages, searched in MPI's order.
 *
 * A queue is a list in the order of arrival, and most searches end within its first few entries.
 * The first search that does not builds a hash table, which lasts until the queue is empty. There
 * is one table for each of the four ways to use wildcards. Without memory for one, the list is
 * searched. */
#ifndef P2P_MATCH_H
#define P2P_MATCH_H

#include "shm/base.h"

enum { P2P_ANY = -1 };

struct envelope {
    uint64_t context;
    int source, tag; /* in a pattern, either may be P2P_ANY */
};

enum { ANY_SOURCE_BIT = 1, ANY_TAG_BIT = 2, WILDCARD_CLASSES = 4 };

struct link {
    struct link *next, *previous;
};

struct match_entry {
    struct link in_order;
    struct envelope envelope;
    uint64_t stamp;
    struct link in_bucket[WILDCARD_CLASSES];
};

struct match_queue {
    struct link in_order;
    size_t count;
    uint64_t stamps;
    unsigned indexed;      /* a bit for each table that is up to date */
    unsigned classes_seen; /* among the patterns, while any table is */
    bool of_patterns;
    struct match_table {
        struct link *buckets;
        size_t size; /* a power of two */
    } tables[WILDCARD_CLASSES];
};

void match_queue_open(struct match_queue *queue, bool of_patterns);

ALWAYS_INLINE bool envelope_fits(const struct envelope *pattern, const struct envelope *message)
{
    return pattern->context == message->context &&
           (pattern->source == message->source || pattern->source == P2P_ANY) &&
           (pattern->tag == message->tag || pattern->tag == P2P_ANY);
}

ALWAYS_INLINE void link_append(struct link *list, struct link *link)
{
    *link = (struct link){list, list->previous};
    list->previous->next = link;
    list->previous = link;
}

ALWAYS_INLINE void link_remove(const struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

void match_index(struct match_queue *queue, struct match_entry *entry);
void match_unindex(struct match_queue *queue, const struct match_entry *entry);
struct match_entry *match_search(struct match_queue *queue, const struct envelope *envelope);

/* The entry's envelope has been set. */
ALWAYS_INLINE void match_append(struct match_queue *queue, struct match_entry *entry)
{
    link_append(&queue->in_order, &entry->in_order);
    entry->stamp = queue->stamps++;
    queue->count++;
    if (unlikely(queue->indexed))
        match_index(queue, entry);
}

ALWAYS_INLINE void match_remove(struct match_queue *queue, const struct match_entry *entry)
{
    link_remove(&entry->in_order);
    queue->count--;
    if (unlikely(queue->indexed))
        match_unindex(queue, entry);
}

/* The oldest pattern that a message fits, or NULL. */
ALWAYS_INLINE struct match_entry *match_pattern(struct match_queue *patterns,
                                                const struct envelope *message)
{
    struct match_entry *first = (struct match_entry *)patterns->in_order.next;
    if (patterns->count == 0)
        return NULL;
    return likely(envelope_fits(&first->envelope, message)) ? first
                                                            : match_search(patterns, message);
}

/* The oldest message that fits a pattern, or NULL. */
ALWAYS_INLINE struct match_entry *match_message(struct match_queue *messages,
                                                const struct envelope *pattern)
{
    struct match_entry *first = (struct match_entry *)messages->in_order.next;
    if (messages->count == 0)
        return NULL;
    return envelope_fits(pattern, &first->envelope) ? first : match_search(messages, pattern);
}

#endif
