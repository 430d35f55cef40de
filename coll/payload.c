#include "coll/payload.h"

#include "shm/arena.h"
#include "shm/node.h"

#include <pthread.h>
#include <stdlib.h>

/* A block is faster to write once it has left its readers' own caches, so this many bytes of
 * returned loans are not freed yet. */
#define COOLING MIB

struct loan_head { /* the line before a lent payload */
    alignas(CACHE_LINE) _Atomic int readers;
};

struct loan {
    struct loan *next;
    struct loan_head *head;
    size_t bytes;
};

static _Atomic size_t spent;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct loan *oldest, **end = &oldest;
static size_t lent;

size_t payload_budget(void)
{
    return smaller(PAYLOAD_BUDGET, node.segment_bytes / 4);
}

static void *take(size_t bytes)
{
    const size_t budget = payload_budget();
    void *block =
        atomic_fetch_add(&spent, bytes) + bytes <= budget ? arena_allocate(bytes, 0) : NULL;
    if (!block)
        spent -= bytes;
    return block;
}

void payload_free(void *payload, size_t bytes)
{
    if (arena_free(payload))
        spent -= bytes;
}

static void enqueue(struct loan *loan)
{
    loan->next = NULL;
    *end = loan;
    end = &loan->next;
}

/* Loans that are still out go to the back, so a slow peer holds up no others. */
static void sweep(size_t kept)
{
    enum { MOST_OUT = 2 };
    pthread_mutex_lock(&mutex);
    for (int out = 0; lent > kept && out < MOST_OUT;) {
        struct loan *loan = oldest;
        if (!(oldest = loan->next))
            end = &oldest;
        /* Pairs with payload_return. */
        if (atomic_load_explicit(&loan->head->readers, memory_order_acquire) > 0) {
            enqueue(loan);
            out++;
            continue;
        }
        lent -= loan->bytes;
        payload_free(loan->head, loan->bytes);
        free(loan);
    }
    pthread_mutex_unlock(&mutex);
}

void payloads_sweep(void)
{
    sweep(COOLING);
}

void *payload_allocate(size_t bytes)
{
    void *block = take(bytes);
    if (likely(block))
        return block;
    sweep(0);
    return take(bytes);
}

void *payload_lend(size_t bytes, int readers)
{
    struct loan *loan = malloc(sizeof *loan);
    bytes += sizeof(struct loan_head);
    struct loan_head *head = loan ? payload_allocate(bytes) : NULL;
    if (!head) {
        free(loan);
        return NULL;
    }
    *loan = (struct loan){.head = head, .bytes = bytes};
    atomic_store_explicit(&head->readers, readers, memory_order_relaxed);
    pthread_mutex_lock(&mutex);
    enqueue(loan);
    lent += bytes;
    pthread_mutex_unlock(&mutex);
    return head + 1;
}

void payload_return(const void *payload)
{
    struct loan_head *head = (struct loan_head *)payload - 1;
    atomic_fetch_sub_explicit(&head->readers, 1, memory_order_release); /* pairs with sweep */
}
