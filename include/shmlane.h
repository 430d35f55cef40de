/* shmlane: a fast lane through shared memory for the MPI ranks of one node.
 *
 * Link this library before MPI (`pkg-config --cflags --libs shmlane`). Every function takes MPI
 * handles, is called between MPI_Init and MPI_Finalize, and returns an MPI error code after
 * calling the error handler of the object concerned. A call that fails changes no data. A call
 * without a communicator or window uses the handler of MPI_COMM_SELF or, while that one is
 * MPI_ERRORS_ARE_FATAL, of MPI_COMM_WORLD. */
#ifndef SHMLANE_H
#define SHMLANE_H

#include <mpi.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Queries ---- */

/* The release of the loaded library, such as "1.0.0". May be called at any time. */
const char *shmlane_version(void);

/* Local. Set *served to 1 if shmlane carries the object's operations and to 0 if the host MPI
 * does. Unless `reason` is null, *reason is set to a static sentence that says why not, or to ""
 * for a served object. For a communicator, the answer is that of its blocking collectives.
 * For one that spans nodes, it can turn to 0 in the first of those. */
int shmlane_win_served(MPI_Win win, int *served, const char **reason);
int shmlane_comm_served(MPI_Comm comm, int *served, const char **reason);

/* Local. The same for a call such as "MPI_Iallreduce" or "MPI_Win_allocate" on a communicator,
 * where `bytes` is the length of each rank's vector, or of all its blocks together. A call that
 * would be served may still be forwarded for its datatype or its op, or for lack of memory. It is
 * MPI_ERR_ARG to name a call that follows its window or its request, or one that shmlane never
 * serves. */
int shmlane_call_served(const char *name, MPI_Comm comm, MPI_Count bytes, int *served,
                        const char **reason);

/* Local. How many of this rank's calls of `name`, such as "MPI_Allreduce", were accelerated and
 * how many forwarded so far. MPI_X_c counts as MPI_X. Calls are counted only while SHMLANE_REPORT
 * is set; otherwise both counts are 0. A name that the report does not know is MPI_ERR_ARG. */
int shmlane_call_counts(const char *name, MPI_Count *accelerated, MPI_Count *forwarded);

/* ---- Extensions to standard calls ----
 *
 * Set this info key to "true" on all ranks.
 *
 * On a window, when it is made: MPI_Accumulate, MPI_Get_accumulate, their request forms and
 * MPI_Fetch_and_op take an op from MPI_Op_create, and MPI_Fetch_and_op takes any datatype.
 *  - The unit is the shorter of the origin's and the target's datatype, and the longer must consist
 *    of whole units. The op's function gets the origin as `invec` and the target as `inoutvec`.
 *  - Each unit is updated atomically with respect to all other accumulate calls, compare-and-swap
 *    and the inline atomics. Updates from one origin happen in order.
 *  - The function runs at the origin while others wait, so it must not block or communicate.
 *  - A window that cannot be served, such as one that spans nodes, is refused when it is made, with
 *    MPI_ERR_UNSUPPORTED_OPERATION.
 *
 * On a communicator, through MPI_Comm_set_info, MPI_Comm_dup_with_info or MPI_Comm_split_type
 * (MPI_Comm_dup does not pass it on): every reduction applies a predefined op to a derived datatype
 * element by element, within a node and across nodes.
 *  - The datatype must have a single base type, or the error is MPI_ERR_TYPE.
 *  - Ranks may lay their elements out differently. If they disagree on the base type, all get
 *    MPI_ERR_TYPE; comparing costs each reduction one more exchange.
 *  - MPI_Reduce_local does the same once MPI_COMM_SELF or MPI_COMM_WORLD has the key.
 *
 * The key also promises that the user-defined ops used on that communicator work on any part of a
 * vector, cut between elements. Without it, a standard reduction gives them the whole vector in one
 * call, as MPICH does. */
#define SHMLANE_EXTENSIONS_KEY "shmlane_extensions"

/* ---- Datatypes that MPI lacks ----
 *
 * They work without the key in collectives, local reductions and served windows, in messages, and
 * as parts of derived datatypes. Reducing them on a window of the host's is MPI_ERR_TYPE. They are
 * committed and last until MPI_Finalize: do not free them. The names are not constants. */

/* __float128 with MPI_SUM, MPI_PROD, MPI_MIN and MPI_MAX; its complex form with the first two. */
#define SHMLANE_FLOAT128 shmlane_datatype(0)
#define SHMLANE_COMPLEX_FLOAT128 shmlane_datatype(1)
/* struct { TYPE value; long index; } with MPI_MINLOC and MPI_MAXLOC. Of equal values, the one with
 * the lower index wins. */
#define SHMLANE_SHORT_LONG shmlane_datatype(2)
#define SHMLANE_INT_LONG shmlane_datatype(3)
#define SHMLANE_2LONG shmlane_datatype(4)
#define SHMLANE_FLOAT_LONG shmlane_datatype(5)
#define SHMLANE_DOUBLE_LONG shmlane_datatype(6)
#define SHMLANE_LONG_DOUBLE_LONG shmlane_datatype(7)
#define SHMLANE_FLOAT128_LONG shmlane_datatype(8)

/* Local. The same handle at every call, or MPI_DATATYPE_NULL after an error. */
MPI_Datatype shmlane_datatype(int number);

/* ---- On-node windows ---- */

/* Collective over `comm`. Splits it by node, keeping the order of ranks, and does MPI_Win_allocate
 * on each part. The window is served and has the extensions; its ranks are those of *node_comm. The
 * caller frees both. All ranks succeed or all fail, with MPI_ERR_UNSUPPORTED_OPERATION if shmlane
 * cannot serve windows. */
int shmlane_win_allocate_node(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
                              void *baseptr, MPI_Comm *node_comm, MPI_Win *win);

/* An array in one rank's part of a window. It may be copied and shared among threads, needs no
 * freeing, and is valid until the window is freed. Its fields are private. */
typedef struct shmlane_target shmlane_target;

/* Local. Resolves `count` elements at a displacement in a served window, whose memory must come
 * from the window's own allocation or from MPI_Alloc_mem (else MPI_ERR_RMA_FLAVOR). The datatype is
 * a predefined integer or real type of 4 or 8 bytes, and the elements are aligned to their size. */
int shmlane_target_resolve(MPI_Win win, int rank, MPI_Aint disp, MPI_Aint count,
                           MPI_Datatype datatype, shmlane_target *target);

/* Inline atomics on element `index` of a target. NAME is int32, uint32, int64, uint64, float or
 * double, and must match the resolved datatype; T is its C type. Each stores the element's earlier
 * value in *old.
 *
 *   int shmlane_load_NAME(const shmlane_target *target, MPI_Aint index, T *old);
 *   int shmlane_fetch_add_NAME(const shmlane_target *target, MPI_Aint index, T value, T *old);
 *   int shmlane_swap_NAME(const shmlane_target *target, MPI_Aint index, T value, T *old);
 *   int shmlane_compare_swap_NAME(const shmlane_target *target, MPI_Aint index, T compare, T value,
 *                                 T *old);
 *
 * They are sequentially consistent, complete on return, and atomic with respect to MPI's accumulate
 * calls. Integers wrap, and compare-and-swap compares bits. They need no epoch, so a lock does not
 * keep them out. A loop of them keeps MPI's other communication moving.
 *
 * Any thread may call them, except that under MPI_THREAD_SERIALIZED they count as MPI calls. */

/* ---- Local reductions ----
 *
 * These take any committed datatype, with a user-defined op or with a predefined one that fits its
 * single base type. */

/* MPI_Reduce_local with the extensions on: inoutbuf = inbuf op inoutbuf. */
int shmlane_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count, MPI_Datatype datatype,
                         MPI_Op op);

/* Arrays of units are laid out by the unit's extent, and gaps in a unit are never written.
 * `indices` holds `count` integers of `index_type`, a predefined type of 32 or 64 bits, and may
 * repeat. If one is outside [0, target_count), nothing is written and the error is MPI_ERR_ARG. An
 * array that is written must not overlap another argument. */

/* For each i in order: target[indices[i]] = values[i] op target[indices[i]]. The op may also be
 * MPI_REPLACE or MPI_NO_OP; with the latter, `values` is ignored. */
int shmlane_reduce_indexed(const void *values, MPI_Count count, const void *indices,
                           MPI_Datatype index_type, void *target, MPI_Count target_count,
                           MPI_Datatype unit, MPI_Op op);
/* The same, and fetched[i] gets the unit as it was just before step i. */
int shmlane_fetch_reduce_indexed(const void *values, void *fetched, MPI_Count count,
                                 const void *indices, MPI_Datatype index_type, void *target,
                                 MPI_Count target_count, MPI_Datatype unit, MPI_Op op);
/* fetched[i] = target[indices[i]] */
int shmlane_gather_indexed(void *fetched, MPI_Count count, const void *indices,
                           MPI_Datatype index_type, const void *target, MPI_Count target_count,
                           MPI_Datatype unit);
/* target[indices[i]] = values[i]; of repeated indices the last wins. */
int shmlane_scatter_indexed(const void *values, MPI_Count count, const void *indices,
                            MPI_Datatype index_type, void *target, MPI_Count target_count,
                            MPI_Datatype unit);
/* target[i] = values[i] */
int shmlane_copy_units(const void *values, void *target, MPI_Count count, MPI_Datatype unit);

/* ---- Threads as participants of an allreduce ----
 *
 * One thread makes an object; then, any number of times, exactly `participants` threads call the
 * allreduce with it and the same intracommunicator. Together they count as one collective call of
 * this rank, which the other ranks match with the same function. Ranks may differ in their number
 * of participants, but not in the op or in the sequence of base types. Datatypes and ops are as for
 * the local reductions, and may be freed while the object lives.
 *
 * The thread level must be one of these:
 *   MPI_THREAD_FUNNELED    the main thread makes the object and is one of the participants;
 *   MPI_THREAD_SERIALIZED  no other thread is in MPI once the last participant has entered;
 *   MPI_THREAD_MULTIPLE    no condition. Only here may several objects be in use at once (on
 *                          different communicators), and only here do threads also split the
 *                          exchange between ranks and the calls of a user-defined op.
 *
 * All participants get the same result code, and the handler runs once. Only a bad object or
 * `thread` is refused at once, and that call does not count as a participant's. */
typedef uint64_t shmlane_threads;
#define SHMLANE_THREADS_NULL UINT64_C(0)

/* First form: the rank contributes `sendbuf` once, or `recvbuf` with MPI_IN_PLACE. The buffers are
 * not touched until all participants have entered, and none returns before the result is whole. */
int shmlane_threads_create(const void *sendbuf, void *recvbuf, MPI_Count count,
                           MPI_Datatype datatype, MPI_Op op, int participants,
                           shmlane_threads *threads);
int shmlane_threads_allreduce(shmlane_threads threads, MPI_Comm comm);

/* Second form: every thread contributes its own `sendbuf` (or MPI_IN_PLACE) and gets the result in
 * its own `recvbuf`. Each passes another `thread` in [0, participants). Operands are combined in
 * the order of ranks, and within a rank in that of `thread`, so the op need not commute. */
int shmlane_threads_create_each(MPI_Count count, MPI_Datatype datatype, MPI_Op op, int participants,
                                shmlane_threads *threads);
int shmlane_threads_allreduce_each(const void *sendbuf, void *recvbuf, int thread,
                                   shmlane_threads threads, MPI_Comm comm);

/* Local. Sets *threads to SHMLANE_THREADS_NULL. One participant may call it as soon as its own last
 * allreduce has returned. While participants wait for others, it is MPI_ERR_PENDING. */
int shmlane_threads_free(shmlane_threads *threads);

/* ---- The rest implements the inline atomics: it is part of the ABI, but not for direct use ----
 */

struct shmlane_target {
    char *base;
    uint64_t inline_count; /* indices from here on go to the library */
    const uint64_t *life;  /* holds `birth` until the window is freed */
    uint64_t birth;
    const char *stripes; /* the state of an address is at (address >> shift & mask) from here */
    uint64_t ticket;     /* plus that offset: what a thread announces */
    uint32_t shift, mask;
    uint32_t open; /* the state in which an atomic may go on */
    int32_t kind;
    uint64_t library[3];
    uint64_t mode; /* the place of the word that says whether to fence, from `stripes` */
};

struct shmlane_thread_state {
    /* This thread's hazard slot, and then the bits of a mode that spare it the fence. Valid while
     * `budget` is positive. */
    uint64_t *lane;
    int64_t budget; /* atomics left until the library must be called */
};
extern __thread struct shmlane_thread_state shmlane_this_thread
    __attribute__((tls_model("initial-exec")));

enum shmlane_kind {
    SHMLANE_KIND_int32 = 1,
    SHMLANE_KIND_uint32,
    SHMLANE_KIND_int64,
    SHMLANE_KIND_uint64,
    SHMLANE_KIND_float,
    SHMLANE_KIND_double
};
enum shmlane_verb { SHMLANE_LOAD, SHMLANE_FETCH_ADD, SHMLANE_SWAP, SHMLANE_COMPARE_SWAP };

/* Does any atomic, or raises its error. `operands` are the value, then what to compare with. */
int shmlane_target_apply(const shmlane_target *target, MPI_Aint index, int kind, int verb,
                         const void *operands, void *old) __attribute__((cold));

#define SHMLANE_INLINE static __inline__ __attribute__((always_inline, unused))

/* Returns 1 if it has announced the ticket and a long update will supply the fence after that. */
SHMLANE_INLINE int shmlane_target_unfenced(const shmlane_target *target, uint64_t *lane,
                                           uint64_t ticket)
{
#if defined(__x86_64__)
    const uint64_t *mode = (const uint64_t *)(const void *)(target->stripes + target->mode);
    __atomic_store_n(lane, ticket, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return (__atomic_load_n(mode, __ATOMIC_SEQ_CST) & lane[1]) != 0;
#else
    (void)target, (void)lane, (void)ticket;
    return 0;
#endif
}

/* Announces an atomic. If that returns 1, the caller does it and then stores 0 in **lane. */
SHMLANE_INLINE int shmlane_target_enter(const shmlane_target *target, MPI_Aint index, int kind,
                                        int verb, uint64_t width, void **address, uint64_t **lane)
{
    uint64_t offset;
    if (__builtin_expect(!target || target->kind != kind ||
                             (uint64_t)index >= target->inline_count ||
                             *target->life != target->birth || --shmlane_this_thread.budget < 0,
                         0))
        return 0;
    *address = target->base + (uint64_t)index * width;
    *lane = shmlane_this_thread.lane;
    offset = (uintptr_t)*address >> target->shift & target->mask;
    {
        const uint32_t *state = (const uint32_t *)(const void *)(target->stripes + offset);
        const uint32_t open_state = target->open;
        const uint64_t ticket = target->ticket + offset;
        /* Either this sees a long update's closing of the stripe, or that sees this store. */
        if (verb == SHMLANE_LOAD ||
            __builtin_expect(!shmlane_target_unfenced(target, *lane, ticket), 0))
            __atomic_store_n(*lane, ticket, __ATOMIC_SEQ_CST);
        if (__builtin_expect(__atomic_load_n(state, __ATOMIC_SEQ_CST) == open_state, 1))
            return 1;
    }
    __atomic_store_n(*lane, 0, __ATOMIC_RELEASE);
    return 0;
}

/* `step` works on *element and leaves its earlier value in `seen`. */
#define SHMLANE_ATOMIC_BODY(name, T, verb, first, second, step)                                    \
    {                                                                                              \
        void *address;                                                                             \
        uint64_t *lane;                                                                            \
        if (old && shmlane_target_enter(target, index, SHMLANE_KIND_##name, verb, sizeof(T),       \
                                        &address, &lane)) {                                        \
            T *element = (T *)address, seen;                                                       \
            step;                                                                                  \
            __atomic_store_n(lane, 0, __ATOMIC_RELEASE);                                           \
            *old = seen;                                                                           \
            return MPI_SUCCESS;                                                                    \
        } else {                                                                                   \
            T operands[2], fetched;                                                                \
            shmlane_target copy;                                                                   \
            int result;                                                                            \
            operands[0] = (first), operands[1] = (second);                                         \
            if (target) /* a copy, so that the caller's own can stay in registers */               \
                copy = *target;                                                                    \
            result = shmlane_target_apply(target ? &copy : target, index, SHMLANE_KIND_##name,     \
                                          verb, operands, old ? &fetched : old);                   \
            if (result == MPI_SUCCESS && old)                                                      \
                *old = fetched;                                                                    \
            return result;                                                                         \
        }                                                                                          \
    }
#define SHMLANE_ADD_INTEGER(T) seen = __atomic_fetch_add(element, value, __ATOMIC_SEQ_CST)
#define SHMLANE_ADD_REAL(T)                                                                        \
    T sum;                                                                                         \
    __atomic_load(element, &seen, __ATOMIC_RELAXED);                                               \
    do                                                                                             \
        sum = seen + value;                                                                        \
    while (!__atomic_compare_exchange(element, &seen, &sum, 1, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))

/* clang-format off */
#define SHMLANE_ATOMICS(name, T, add)                                                              \
    SHMLANE_INLINE int shmlane_load_##name(const shmlane_target *target, MPI_Aint index, T *old)   \
    SHMLANE_ATOMIC_BODY(name, T, SHMLANE_LOAD, 0, 0,                                               \
                        __atomic_load(element, &seen, __ATOMIC_SEQ_CST))                           \
    SHMLANE_INLINE int shmlane_fetch_add_##name(const shmlane_target *target, MPI_Aint index,      \
                                                T value, T *old)                                   \
    SHMLANE_ATOMIC_BODY(name, T, SHMLANE_FETCH_ADD, value, 0, add(T))                              \
    SHMLANE_INLINE int shmlane_swap_##name(const shmlane_target *target, MPI_Aint index, T value,  \
                                           T *old)                                                 \
    SHMLANE_ATOMIC_BODY(name, T, SHMLANE_SWAP, value, 0,                                           \
                        __atomic_exchange(element, &value, &seen, __ATOMIC_SEQ_CST))               \
    SHMLANE_INLINE int shmlane_compare_swap_##name(const shmlane_target *target, MPI_Aint index,   \
                                                   T compare, T value, T *old)                     \
    SHMLANE_ATOMIC_BODY(name, T, SHMLANE_COMPARE_SWAP, value, compare, seen = compare;             \
                        __atomic_compare_exchange(element, &seen, &value, 0, __ATOMIC_SEQ_CST,     \
                                                  __ATOMIC_SEQ_CST))

SHMLANE_ATOMICS(int32, int32_t, SHMLANE_ADD_INTEGER)
SHMLANE_ATOMICS(uint32, uint32_t, SHMLANE_ADD_INTEGER)
SHMLANE_ATOMICS(int64, int64_t, SHMLANE_ADD_INTEGER)
SHMLANE_ATOMICS(uint64, uint64_t, SHMLANE_ADD_INTEGER)
SHMLANE_ATOMICS(float, float, SHMLANE_ADD_REAL)
SHMLANE_ATOMICS(double, double, SHMLANE_ADD_REAL)
/* clang-format on */

#undef SHMLANE_ATOMICS
#undef SHMLANE_ADD_REAL
#undef SHMLANE_ADD_INTEGER
#undef SHMLANE_ATOMIC_BODY
#undef SHMLANE_INLINE

#ifdef __cplusplus
}
#endif
#endif
