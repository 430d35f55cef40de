/* Resolves targets for the inline atomics of shmlane.h, and does what those leave to the library.
 * The header follows atomics/gate.h with the numbers that it finds in a target; a release that
 * changes the protocol sets `inline_count` to 0, and every atomic then comes here. */
#include "pmpi/linked/linked.h"
#include "pmpi/type/checks.h"
#include "pmpi/window/window.h"

#include <pthread.h>
#include <stdlib.h>

enum { TARGET_COUNT, TARGET_PEER, TARGET_WINDOW }; /* places in a target's `library` */

static const struct kind {
    const char *name;
    enum element element;
    size_t width;
} kinds[] = {
    [SHMLANE_KIND_int32] = {"int32", ELEMENT_INT32, 4},
    [SHMLANE_KIND_uint32] = {"uint32", ELEMENT_UINT32, 4},
    [SHMLANE_KIND_int64] = {"int64", ELEMENT_INT64, 8},
    [SHMLANE_KIND_uint64] = {"uint64", ELEMENT_UINT64, 8},
    [SHMLANE_KIND_float] = {"float", ELEMENT_FLOAT, 4},
    [SHMLANE_KIND_double] = {"double", ELEMENT_DOUBLE, 8},
};

/* A life is odd while targets point into the window with that handle. It outlasts the window, so
 * that a stale target is an error and not a stray write. */
static struct handles lives;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int life_key = MPI_KEYVAL_INVALID;
static pthread_key_t exit_key;
static bool have_exit_key;
static int thread_level;

static int end_life(MPI_Win handle, int key, void *life, void *extra)
{
    (void)handle, (void)key, (void)extra;
    ++*(uint64_t *)life;
    return MPI_SUCCESS;
}

/* The gate takes a thread's hazard slot back as the thread ends. */
static void forget_hazard_slot(void *state)
{
    *(struct shmlane_thread_state *)state = (struct shmlane_thread_state){0};
}

static const uint64_t *life_of(MPI_Win handle)
{
    pthread_mutex_lock(&mutex);
    if (life_key == MPI_KEYVAL_INVALID) {
        host.Win_create_keyval(copy_no_window_attribute, end_life, &life_key, NULL);
        host.Query_thread(&thread_level);
        have_exit_key = pthread_key_create(&exit_key, forget_hazard_slot) == 0;
    }
    uint64_t *life = handles_get(&lives, handle);
    if (!life && handles_reserve(&lives, handle) && (life = calloc(1, sizeof *life)))
        handles_set(&lives, handle, life);
    if (life && *life % 2 == 0) {
        if (wrap_MPI_Win_set_attr(handle, life_key, life) == MPI_SUCCESS)
            ++*life;
        else
            life = NULL;
    }
    pthread_mutex_unlock(&mutex);
    return life;
}

void linked_atomics_shut_down(void)
{
    if (life_key != MPI_KEYVAL_INVALID)
        host.Win_free_keyval(&life_key);
}

static int kind_of(MPI_Datatype handle)
{
    const struct type *type = type_builtin(handle);
    for (int kind = 1; type && kind < (int)LENGTH(kinds); kind++)
        if (kinds[kind].element == type->element && (type->standard_ops >> OP_SUM & 1))
            return kind;
    return 0;
}

#define REFUSE(class, format, ...)                                                                 \
    error_on_window(win, class, "shmlane_target_resolve: " format, ##__VA_ARGS__)

int wrap_shmlane_target_resolve(MPI_Win win, int rank, MPI_Aint disp, MPI_Aint count,
                                MPI_Datatype datatype, shmlane_target *target)
{
    struct window *window = window_of(win);
    const int kind = kind_of(datatype);
    if (!window && (!handle_is(win, HANDLE_WIN) || window_reason(win) == REASON_ARGUMENT))
        return site_refuses((struct call_site){"shmlane_target_resolve", MPI_COMM_NULL},
                            MPI_ERR_WIN, "win is not a window, or has been freed");
    if (!window)
        return REFUSE(MPI_ERR_UNSUPPORTED_OPERATION, "win is not served: %s",
                      reason_text(window_reason(win)));
    if (!target)
        return REFUSE(MPI_ERR_ARG, "target is null");
    if (!is_member(window, rank))
        return REFUSE(MPI_ERR_RANK, "rank %d is not in the window", rank);
    if (count < 0)
        return REFUSE(MPI_ERR_COUNT, "count is negative");
    if (!kind)
        return REFUSE(MPI_ERR_TYPE, "datatype is not a predefined integer or real of 4 or 8 bytes");

    const struct target *member = &window->targets[rank];
    ptrdiff_t offset;
    if (window->flavor == FLAVOR_DYNAMIC || member->direct_bytes != member->bytes)
        return REFUSE(MPI_ERR_RMA_FLAVOR,
                      "win is dynamic, or the memory of rank %d is not from MPI_Alloc_mem", rank);
    if (__builtin_mul_overflow(disp, member->disp_unit, &offset) ||
        (size_t)offset > member->bytes ||
        (size_t)count > (member->bytes - (size_t)offset) / kinds[kind].width)
        return REFUSE(MPI_ERR_RMA_RANGE, "disp and count reach outside the window of rank %d",
                      rank);
    char *base = address_plus(member->base, offset);
    if ((uintptr_t)base % kinds[kind].width != 0)
        return REFUSE(MPI_ERR_DISP, "the element at disp is not aligned to its size");
    const uint64_t *life = life_of(win);
    if (!life)
        return REFUSE(MPI_ERR_NO_MEM, "out of memory");

    epoch_admit_inline(window);
    gate_admit_inline(member->gate);
    static_assert(sizeof(struct stripe) == 1 << 6 && offsetof(struct stripe, state) == 0 &&
                      (STRIPES & (STRIPES - 1)) == 0,
                  "a shift and a mask lead to a stripe's state");
    static_assert(offsetof(struct hazard_slot, earner.unfenced) == sizeof(uint64_t),
                  "the header finds it in a lane's second word");
    *target =
        (shmlane_target){.base = base,
                         .inline_count = (uint64_t)count,
                         .life = life,
                         .birth = *life,
                         .stripes = (const char *)member->gate->stripes,
                         .ticket = node_offset(member->gate->stripes),
                         .shift = STRIPE_SHIFT - 6,
                         .mask = (STRIPES - 1) << 6,
                         .open = STRIPE_OPEN,
                         .kind = kind,
                         .library = {[TARGET_COUNT] = (uint64_t)count,
                                     [TARGET_PEER] = member->peer,
                                     [TARGET_WINDOW] = (uint64_t)win},
                         .mode = offsetof(struct gate, mode.word) - offsetof(struct gate, stripes)};
    return MPI_SUCCESS;
}

/* Polls if this thread may call the host, and lets it go on inline if it has a hazard slot. */
static void renew_budget(struct gate *gate)
{
    enum { BUDGET = 4096 }; /* some 25 us of atomics, of which this call then takes about 1% */
    const int budget = node.oversubscribed ? POLLS_PER_YIELD_OVERSUBSCRIBED : BUDGET;
    int may_drive_host = thread_level >= MPI_THREAD_SERIALIZED;
    if (!may_drive_host)
        host.Is_thread_main(&may_drive_host);
    if (may_drive_host)
        polling_count(budget);
    else
        polling_failed();
    struct hazard_slot *hazard_slot = have_exit_key ? hazard_slot_claim() : NULL;
    if (hazard_slot && !shmlane_this_thread.lane &&
        pthread_setspecific(exit_key, &shmlane_this_thread))
        hazard_slot = NULL;
    shmlane_this_thread.lane = hazard_slot ? (uint64_t *)&hazard_slot->inside : NULL;
    shmlane_this_thread.budget = !hazard_slot ? 0 : may_drive_host ? budget : BUDGET;
    if (hazard_slot)
        gate_count_updates(hazard_slot, gate, (int)shmlane_this_thread.budget);
}

int wrap_shmlane_target_apply(const shmlane_target *target, MPI_Aint index, int kind, int verb,
                              const void *operands, void *old)
{
    static const char *const calls[] = {"shmlane_load", "shmlane_fetch_add", "shmlane_swap",
                                        "shmlane_compare_swap"};
    static const enum op ops[] = {OP_NO_OP, OP_SUM, OP_REPLACE, OP_REPLACE};
    if ((unsigned)verb >= LENGTH(calls) || kind < 1 || kind >= (int)LENGTH(kinds) || !operands)
        return site_refuses((struct call_site){"shmlane_target_apply", MPI_COMM_NULL}, MPI_ERR_ARG,
                            "kind, verb or operands is not valid");
    const struct call_site site = {calls[verb], MPI_COMM_NULL};
    if (!target || !target->life)
        return site_refuses(site, MPI_ERR_ARG, "target is %s", target ? "not resolved" : "null");
    if (*target->life != target->birth)
        return site_refuses(site, MPI_ERR_WIN, "the window of target has been freed");
    const MPI_Win win = (MPI_Win)target->library[TARGET_WINDOW];
    if (kind != target->kind)
        return error_on_window(win, MPI_ERR_TYPE, "%s_%s: target was resolved as %s", site.call,
                               kinds[kind].name, kinds[target->kind].name);
    if ((uint64_t)index >= target->library[TARGET_COUNT])
        return error_on_window(win, MPI_ERR_RMA_RANGE, "%s: index is %ld, but the count is %lu",
                               site.call, (long)index, target->library[TARGET_COUNT]);
    if (!old)
        return error_on_window(win, MPI_ERR_ARG, "%s: old is null", site.call);

    const size_t width = kinds[kind].width;
    const enum fault fault = access_perform(&(struct access){
        .action = verb == SHMLANE_COMPARE_SWAP ? ACTION_COMPARE_SWAP : ACTION_FETCH_UPDATE,
        .peer = (int)target->library[TARGET_PEER],
        .target = buffer_packed(target->base + (size_t)index * width),
        .origin = buffer_packed(operands),
        .result = buffer_packed(old),
        .bytes = width,
        .op = ops[verb],
        .element = kinds[kind].element,
        .unit = width});
    if (!this_hazard_slot) /* the update then closed the gate and used plain stores */
        complete_stores();
    if (shmlane_this_thread.budget <= 0)
        renew_budget(gate_of((int)target->library[TARGET_PEER]));
    return fault ? fault_on_window(win, site.call, fault) : MPI_SUCCESS;
}
