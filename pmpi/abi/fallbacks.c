#include "pmpi/abi/fallbacks.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CALL(name, ...) library_call(HOST_MPI_##name, (struct words){{__VA_ARGS__}})

enum { SUCCESS = 0, ERR_COUNT = 2, UNDEFINED = -32766 }; /* the same under every ABI */

/* The little of each ABI that the fallbacks need. */
static const struct dialect {
    size_t handle_bytes, status_bytes, source_at; /* the tag follows the source */
    word world, no_comm, no_handler, in_place, status_ignore, packed;
    int root, any_source, any_tag, cartesian, graph, err_no_mem, err_unsupported;
} dialects[] = {
    [ABI_MPICH] = {4, 20, 8, 0x44000000, 0x04000000, 0x14000000, (word)-1, 1, 0x4c00010f, -3, -2,
                   -1, 2, 1, 34, 44},
    [ABI_OPEN_MPI] = {8, 24, 0, 0, 0, 0, 1, 0, 0, -4, -1, -1, 1, 2, 39, 52},
    [ABI_STANDARD] = {8, 32, 0, 0x101, 0x100, 0x140, 1, 0, 0x207, -4, -1, -2, 211, 212, 39, 55},
};

static const struct dialect *dialect(void)
{
    return &dialects[library.abi];
}

static word world(void)
{
    return library.abi == ABI_OPEN_MPI ? (word)library_object("ompi_mpi_comm_world")
                                       : dialect()->world;
}

static int refuse(const struct narrowing *about, int class, const char *problem)
{
    fprintf(stderr, "shmlane: %s: %s\n", about->call, problem);
    if (library.abi == ABI_UNKNOWN)
        _exit(EXIT_FAILURE);
    if (about->win)
        CALL(Win_call_errhandler, *about->win, (word) class);
    else
        CALL(Comm_call_errhandler, about->comm ? *about->comm : world(), (word) class);
    return class;
}

int fallback_unsupported(const char *call)
{
    return refuse(&(struct narrowing){.call = call}, dialect()->err_unsupported,
                  library.path ? "the program's MPI does not have this call"
                               : "the program calls MPI, but no shared MPI library is loaded; link "
                                 "with the flags of `pkg-config --libs shmlane`");
}

/* ---- Looking at requests ---- */

int fallback_is_complete(word request)
{
    int ended = true;
    CALL(Request_get_status, request, (word)&ended, dialect()->status_ignore);
    return ended;
}

enum state { INACTIVE, PENDING, ENDED };

/* Only a request that is null or inactive has a status from any source with any tag. */
static int look_at(word requests, int index, word statuses, int place, enum state *state)
{
    const struct dialect *abi = dialect();
    int status[8] = {0}, ended = false;
    word request = 0;
    memcpy(&request, (char *)requests + (size_t)index * abi->handle_bytes, abi->handle_bytes);
    const int result = CALL(Request_get_status, request, (word)&ended, (word)status);
    const int *source = status + abi->source_at / sizeof(int);
    *state = !ended                                                      ? PENDING
             : source[0] == abi->any_source && source[1] == abi->any_tag ? INACTIVE
                                                                         : ENDED;
    if (ended && statuses != abi->status_ignore)
        memcpy((char *)statuses + (size_t)place * abi->status_bytes, status, abi->status_bytes);
    return result;
}

int fallback_get_status_all(word count, word requests, int *ended, word statuses)
{
    int result = SUCCESS;
    enum state state = ENDED;
    for (int i = 0; i < (int)count && state != PENDING && result == SUCCESS; i++)
        result = look_at(requests, i, statuses, i, &state);
    *ended = state != PENDING;
    return result;
}

int fallback_get_status_any(word count, word requests, int *index, int *ended, word status)
{
    *index = UNDEFINED;
    *ended = true;
    for (int i = 0; i < (int)count; i++) {
        enum state state;
        const int result = look_at(requests, i, status, 0, &state);
        *ended = state == ENDED || (*ended && state == INACTIVE);
        if (state == ENDED || result != SUCCESS) {
            *index = i;
            return result;
        }
    }
    return SUCCESS;
}

int fallback_get_status_some(word count, word requests, int *ended, int *indices, word statuses)
{
    int result = SUCCESS;
    bool any_active = false;
    *ended = 0;
    for (int i = 0; i < (int)count && result == SUCCESS; i++) {
        enum state state;
        result = look_at(requests, i, statuses, *ended, &state);
        any_active |= state != INACTIVE;
        if (state == ENDED)
            indices[(*ended)++] = i;
    }
    if (!any_active)
        *ended = UNDEFINED;
    return result;
}

/* ---- Messages ---- */

struct packed_send {
    struct packed_send *next;
    word request; /* a handle of any ABI fits */
    char data[];
};

/* Keeps a send's copy, and frees those of earlier sends that have ended. */
static void keep_until_sent(struct packed_send *send)
{
    static struct packed_send *_Atomic kept;
    send->next = atomic_exchange(&kept, NULL);
    for (struct packed_send *next; send; send = next) {
        int ended = false;
        next = send->next;
        CALL(Test, (word)&send->request, (word)&ended, dialect()->status_ignore);
        if (ended) {
            free(send);
            continue;
        }
        send->next = kept;
        while (!atomic_compare_exchange_weak(&kept, &send->next, send))
            continue;
    }
}

/* The send goes from a packed copy, so the receive's request can stand for both. */
int fallback_isendrecv(word send, word send_count, word send_type, word to, word send_tag,
                       word receive, word count, word type, word from, word tag, word comm,
                       word request)
{
    const word packed =
        library.abi == ABI_OPEN_MPI ? (word)library_object("ompi_mpi_packed") : dialect()->packed;
    int room = 0, bytes = 0, result = CALL(Pack_size, send_count, send_type, comm, (word)&room);
    if (result != SUCCESS)
        return result;
    struct packed_send *copy = calloc(1, sizeof *copy + (size_t)room);
    if (!copy)
        return refuse(&(struct narrowing){.call = "MPI_Isendrecv", .comm = &comm},
                      dialect()->err_no_mem, "out of memory");
    result =
        CALL(Pack, send, send_count, send_type, (word)copy->data, (word)room, (word)&bytes, comm);
    if (result == SUCCESS)
        result = CALL(Isend, (word)copy->data, (word)bytes, packed, to, send_tag, comm,
                      (word)&copy->request);
    if (result != SUCCESS) {
        free(copy);
        return result;
    }
    keep_until_sent(copy);
    return CALL(Irecv, receive, count, type, from, tag, comm, request);
}

int fallback_isendrecv_replace(word buffer, word count, word type, word to, word send_tag,
                               word from, word tag, word comm, word request)
{
    return fallback_isendrecv(buffer, count, type, to, send_tag, buffer, count, type, from, tag,
                              comm, request);
}

int fallback_buffer_detach(word buffer_pointer, int64_t *bytes)
{
    int narrow = 0;
    const int result = CALL(Buffer_detach, buffer_pointer, (word)&narrow);
    *bytes = narrow;
    return result;
}

int fallback_buffer_flush(void)
{
    word buffer = 0;
    int bytes = 0;
    const int result = CALL(Buffer_detach, (word)&buffer, (word)&bytes);
    return result != SUCCESS || bytes == 0 ? result : CALL(Buffer_attach, buffer, (word)bytes);
}

/* ---- Other calls ---- */

int fallback_idup_with_info(word comm, word info, word made, word request)
{
    (void)info; /* hints may be ignored */
    return CALL(Comm_idup, comm, made, request);
}

/* Without sessions, every group that a program can have lies within its world. */
int fallback_create_from_group(word group, const char *tag, word info, word handler, word made)
{
    int rank = UNDEFINED;
    word comm = 0;
    (void)info;
    const int result = CALL(Comm_create_group, world(), group,
                            hash_bytes(HASH_START, tag, strlen(tag)) % INT16_MAX, made);
    if (result != SUCCESS || CALL(Group_rank, group, (word)&rank) != SUCCESS || rank == UNDEFINED)
        return result;
    memcpy(&comm, (void *)made, dialect()->handle_bytes);
    const word mask = UINTPTR_MAX >> 8 * (sizeof(word) - dialect()->handle_bytes);
    const word none = library.abi == ABI_OPEN_MPI ? (word)library_object("ompi_mpi_errhandler_null")
                                                  : dialect()->no_handler;
    return (handler & mask) == none ? SUCCESS : CALL(Comm_set_errhandler, comm, handler);
}

int fallback_shared_query(word win, word rank, word bytes, intptr_t *unit, word base)
{
    int narrow_unit = 0;
    const int result = CALL(Win_shared_query, win, rank, bytes, (word)&narrow_unit, base);
    *unit = narrow_unit;
    return result;
}

/* ---- Large counts ---- */

/* A host without these two has no type that was made with large counts. */
int fallback_get_envelope(word type, int64_t *integers, int64_t *addresses, int64_t *counts,
                          int64_t *types, word combiner)
{
    int narrow[3] = {0};
    const int result = CALL(Type_get_envelope, type, (word)&narrow[0], (word)&narrow[1],
                            (word)&narrow[2], combiner);
    *integers = narrow[0];
    *addresses = narrow[1];
    *counts = 0;
    *types = narrow[2];
    return result;
}

int fallback_get_contents(word type, word integer_count, word address_count, word count_count,
                          word type_count, word integers, word addresses, word counts, word types)
{
    (void)count_count, (void)counts;
    return CALL(Type_get_contents, type, integer_count, address_count, type_count, integers,
                addresses, types);
}

static bool fits(int64_t value)
{
    return value == (int)value;
}

/* Handles narrower than a word lie in its low bytes, on the little-endian machines that we run on.
 */
static word type_of_many(int64_t count, word type)
{
    enum { CHUNK = 1 << 30 };
    const size_t width = dialect()->handle_bytes;
    int64_t lower = 0, extent = 0;
    word chunk = 0, parts[2] = {0}, joined = 0, whole = 0;
    if (CALL(Type_get_extent_x, type, (word)&lower, (word)&extent) != SUCCESS ||
        CALL(Type_contiguous, CHUNK, type, (word)&chunk) != SUCCESS)
        return 0;
    const int lengths[] = {(int)(count / CHUNK), (int)(count % CHUNK)};
    const intptr_t offsets[] = {0, (count - count % CHUNK) * extent};
    memcpy(parts, &chunk, width);
    memcpy((char *)parts + width, &type, width);
    if (CALL(Type_create_struct, 2, (word)lengths, (word)offsets, (word)parts, (word)&joined) ==
        SUCCESS) {
        CALL(Type_create_resized, joined, (word)lower, (word)(count * extent), (word)&whole);
        CALL(Type_commit, (word)&whole);
        CALL(Type_free, (word)&joined);
    }
    CALL(Type_free, (word)&chunk);
    return whole;
}

void narrow_count(struct narrowing *narrowing, word *count, word *type)
{
    if (fits((int64_t)*count))
        return;
    const word whole =
        type && (int64_t)*count > 0 && library.abi ? type_of_many((int64_t)*count, *type) : 0;
    narrowing->too_large |= !whole;
    if (whole) {
        *type = narrowing->types[narrowing->type_count++] = whole;
        *count = 1;
    }
}

void narrow_array(struct narrowing *narrowing, word *array, int length)
{
    const int64_t *wide = (const int64_t *)*array;
    if (!wide || length <= 0)
        return;
    int *narrow = narrowing->arrays[narrowing->array_count++] =
        malloc((size_t)length * sizeof(int));
    narrowing->no_memory |= !narrow;
    for (int i = 0; narrow && i < length; i++) {
        narrowing->too_large |= !fits(wide[i]);
        narrow[i] = (int)wide[i];
    }
    *array = (word)narrow;
}

/* The hosts that come here read the arrays of a nonblocking call before they return. */
int narrow_call(struct narrowing *narrowing, enum host_function plain, struct words arguments)
{
    int result;
    if (!library.functions[plain])
        result = fallback_unsupported(narrowing->call);
    else if (narrowing->no_memory)
        result = refuse(narrowing, dialect()->err_no_mem, "out of memory");
    else if (narrowing->too_large)
        result =
            refuse(narrowing, ERR_COUNT, "the program's MPI takes only counts that fit an int");
    else
        result = library_call(plain, arguments);
    while (narrowing->array_count > 0)
        free(narrowing->arrays[--narrowing->array_count]);
    while (narrowing->type_count > 0)
        CALL(Type_free, (word)&narrowing->types[--narrowing->type_count]);
    return result;
}

/* A question about it would raise the error that is the call's own to raise. */
static bool is_null(word comm)
{
    static _Atomic word null;
    if (!null)
        null = library.abi == ABI_OPEN_MPI ? (word)library_object("ompi_mpi_comm_null")
                                           : dialect()->no_comm;
    return dialect()->handle_bytes == sizeof(int) ? (unsigned)comm == null : comm == null;
}

static int ask(enum host_function question, word comm)
{
    int answer = 0;
    if (library.functions[question] && !is_null(comm))
        library_call(question, (struct words){{comm, (word)&answer}});
    return answer;
}

int local_size(word comm)
{
    return ask(HOST_MPI_Comm_size, comm);
}

int peers(word comm)
{
    return ask(HOST_MPI_Comm_test_inter, comm) ? ask(HOST_MPI_Comm_remote_size, comm)
                                               : local_size(comm);
}

int peers_at_root(word comm, word root)
{
    const int own =
        ask(HOST_MPI_Comm_test_inter, comm) ? dialect()->root : ask(HOST_MPI_Comm_rank, comm);
    return (int)root == own ? peers(comm) : 0;
}

int peers_unless_in_place(word comm, word send)
{
    return send == dialect()->in_place ? 0 : peers(comm);
}

static int degree(word comm, bool outward)
{
    if (is_null(comm))
        return 0;
    const int topology = ask(HOST_MPI_Topo_test, comm);
    int degrees[2] = {0}, weighted;
    if (topology == dialect()->cartesian)
        return 2 * ask(HOST_MPI_Cartdim_get, comm);
    if (topology == dialect()->graph)
        CALL(Graph_neighbors_count, comm, (word)ask(HOST_MPI_Comm_rank, comm),
             (word)&degrees[outward]);
    else if (topology != UNDEFINED)
        CALL(Dist_graph_neighbors_count, comm, (word)&degrees[0], (word)&degrees[1],
             (word)&weighted);
    return degrees[outward];
}

int sources(word comm)
{
    return degree(comm, false);
}

int destinations(word comm)
{
    return degree(comm, true);
}
