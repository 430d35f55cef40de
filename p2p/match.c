#include "p2p/match.h"

#include <stdlib.h>

enum {
    SHORT_SCAN = 8,      /* entries; hashing one costs about as much as comparing this many */
    KEPT_BUCKETS = 4096, /* a larger table is freed when its queue is empty */
};

void match_queue_open(struct match_queue *queue, bool of_patterns)
{
    *queue = (struct match_queue){.in_order = {&queue->in_order, &queue->in_order},
                                  .of_patterns = of_patterns};
}

static unsigned class_of(const struct envelope *pattern)
{
    return (pattern->source == P2P_ANY ? ANY_SOURCE_BIT : 0) |
           (pattern->tag == P2P_ANY ? ANY_TAG_BIT : 0);
}

/* A bit for each table that holds an entry: a pattern is in that of its class, a message in all. */
static unsigned classes_of(const struct match_queue *queue, const struct match_entry *entry)
{
    return queue->of_patterns ? 1u << class_of(&entry->envelope) : (1u << WILDCARD_CLASSES) - 1;
}

static struct link *bucket_of(const struct match_queue *queue, unsigned class,
                              const struct envelope *envelope)
{
    const uint64_t source = class & ANY_SOURCE_BIT ? 0 : (uint32_t)envelope->source;
    const uint64_t tag = class & ANY_TAG_BIT ? 0 : (uint32_t)envelope->tag;
    const uint64_t hash = (envelope->context + (source << 32 | tag)) * 0x9e3779b97f4a7c15u;
    const struct match_table *table = &queue->tables[class];
    return &table->buckets[hash >> (64 - __builtin_ctzl(table->size))];
}

void match_index(struct match_queue *queue, struct match_entry *entry)
{
    for (unsigned left = queue->indexed & classes_of(queue, entry); left; left &= left - 1) {
        const unsigned class = (unsigned)__builtin_ctz(left);
        link_append(bucket_of(queue, class, &entry->envelope), &entry->in_bucket[class]);
    }
    if (queue->of_patterns)
        queue->classes_seen |= classes_of(queue, entry);
}

void match_unindex(struct match_queue *queue, const struct match_entry *entry)
{
    for (unsigned left = queue->indexed & classes_of(queue, entry); left; left &= left - 1)
        link_remove(&entry->in_bucket[__builtin_ctz(left)]);
    if (queue->count > 0)
        return;
    queue->indexed = queue->classes_seen = 0;
    for (struct match_table *table = queue->tables; table < queue->tables + WILDCARD_CLASSES;
         table++) {
        if (table->size > KEPT_BUCKETS) {
            free(table->buckets);
            *table = (struct match_table){0};
        }
    }
}

/* Builds a table unless it is up to date and roomy. Returns false if there is none. */
static bool have_table(struct match_queue *queue, unsigned class)
{
    struct match_table *table = &queue->tables[class];
    const bool up_to_date = queue->indexed >> class & 1;
    if (likely(up_to_date && queue->count <= 2 * table->size))
        return true;
    const size_t size = (size_t)2 << (63 - __builtin_clzl(queue->count));
    struct link *buckets =
        size == table->size ? table->buckets : reallocarray(NULL, size, sizeof *buckets);
    if (!buckets)
        return up_to_date;
    if (buckets != table->buckets)
        free(table->buckets);
    *table = (struct match_table){buckets, size};
    for (size_t i = 0; i < size; i++)
        buckets[i] = (struct link){&buckets[i], &buckets[i]};
    for (struct link *link = queue->in_order.next; link != &queue->in_order; link = link->next) {
        struct match_entry *entry = (struct match_entry *)link;
        queue->classes_seen |= classes_of(queue, entry);
        if (classes_of(queue, entry) >> class & 1)
            link_append(bucket_of(queue, class, &entry->envelope), &entry->in_bucket[class]);
    }
    queue->indexed |= 1u << class;
    return true;
}

static bool is_match(const struct match_queue *queue, const struct match_entry *entry,
                     const struct envelope *envelope)
{
    return queue->of_patterns ? envelope_fits(&entry->envelope, envelope)
                              : envelope_fits(envelope, &entry->envelope);
}

static struct match_entry *scan(struct match_queue *queue, const struct envelope *envelope,
                                size_t most)
{
    for (struct link *link = queue->in_order.next; link != &queue->in_order && most-- > 0;
         link = link->next)
        if (is_match(queue, (struct match_entry *)link, envelope))
            return (struct match_entry *)link;
    return NULL;
}

static struct match_entry *look_up(struct match_queue *queue, unsigned class,
                                   const struct envelope *envelope)
{
    if (!have_table(queue, class))
        return scan(queue, envelope, SIZE_MAX);
    const struct link *bucket = bucket_of(queue, class, envelope);
    for (struct link *link = bucket->next; link != bucket; link = link->next) {
        struct match_entry *entry = (struct match_entry *)((char *)(link - class) -
                                                           offsetof(struct match_entry, in_bucket));
        if (is_match(queue, entry, envelope))
            return entry;
    }
    return NULL;
}

struct match_entry *match_search(struct match_queue *queue, const struct envelope *envelope)
{
    struct match_entry *oldest = NULL;
    const unsigned first = queue->of_patterns ? 0 : class_of(envelope);
    if (!(queue->indexed >> first & 1) &&
        ((oldest = scan(queue, envelope, SHORT_SCAN)) || queue->count <= SHORT_SCAN))
        return oldest;
    oldest = look_up(queue, first, envelope);
    /* A message may fit patterns of every class, and the stamps tell which was posted first. */
    for (unsigned class = 1; queue->of_patterns && class < WILDCARD_CLASSES; class ++) {
        struct match_entry *other =
            queue->classes_seen >> class & 1 ? look_up(queue, class, envelope) : NULL;
        if (other && (!oldest || other->stamp < oldest->stamp))
            oldest = other;
    }
    return oldest;
}
