/* Wrappers that make and free communicators, and set their info keys and attributes. */
#include "pmpi/comms.h"

#include "pmpi/agreement.h"
#include "pmpi/errors.h"
#include "pmpi/splits.h"
#include "pmpi/world.h"

#define ALGORITHM_KEY "shmlane_algorithm"

bool info_find(MPI_Info info, const char *key, char *value)
{
    int found = 0;
    if (handle_is(info, HANDLE_INFO))
        host()->Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    return found;
}

int info_add_extensions(int result, bool extensions, const MPI_Info *info)
{
    return result == MPI_SUCCESS && extensions
               ? host()->Info_set(*info, SHMLANE_EXTENSIONS_KEY, "true")
               : result;
}

static bool are_equal(const void *label, const void *other)
{
    return memcmp(label, other, LABEL_BYTES) == 0;
}

/* Collective: all ranks must give our keys the same values. */
static int take_info(int result, MPI_Comm handle, MPI_Info info, const char *call)
{
    struct comm *comm = result == MPI_SUCCESS ? comm_of(handle) : NULL;
    if (!comm || comm->is_inter || !comm->in_world)
        return result;
    union {
        struct {
            int8_t extensions; /* -1 for a bad value */
            bool forces, misspelt;
            struct forced forced;
        };
        char bytes[LABEL_BYTES];
    } keys = {.bytes = {0}}, other;
    char value[MPI_MAX_INFO_VAL + 1], problem[PROBLEM_BYTES];
    int rank;
    keys.extensions = (int8_t)(info_find(info, SHMLANE_EXTENSIONS_KEY, value) ? truth_of(value)
                                                                              : comm->extensions);
    keys.forces = info_find(info, ALGORITHM_KEY, value);
    keys.misspelt = keys.forces && !forced_parse(&keys.forced, value, problem);
    if ((result = comm_compare(comm, &keys, are_equal, &rank, &other)) != MPI_SUCCESS)
        return result;
    if (keys.extensions < 0)
        return error_on_comm(handle, MPI_ERR_INFO_VALUE,
                             "%s: " SHMLANE_EXTENSIONS_KEY " is true or false", call);
    if (keys.misspelt)
        return error_on_comm(handle, MPI_ERR_INFO_VALUE, "%s: " ALGORITHM_KEY ": %s", call,
                             problem);
    if (rank >= 0)
        return error_on_comm(
            handle, MPI_ERR_INFO_VALUE, "%s: ranks %d and %d differ in %s", call, comm->rank, rank,
            keys.extensions != other.extensions ? SHMLANE_EXTENSIONS_KEY : ALGORITHM_KEY);
    comm->extensions = keys.extensions;
    if (keys.forces)
        comm_set_up(comm);
    if (keys.forces && comm->team)
        team_force(comm->team, &keys.forced);
    comm_update_fast(comm);
    return MPI_SUCCESS;
}

int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info)
{
    return take_info(host()->Comm_set_info(comm, info), comm, info, "MPI_Comm_set_info");
}
ALSO_PMPI(Comm_set_info);

int MPI_Comm_get_info(MPI_Comm handle, MPI_Info *info)
{
    const struct comm *comm = comm_known(handle);
    return info_add_extensions(host()->Comm_get_info(handle, info), comm && comm->extensions, info);
}
ALSO_PMPI(Comm_get_info);

int MPI_Comm_dup(MPI_Comm handle, MPI_Comm *copy)
{
    const struct comm *parent = comm_of(handle);
    MPI_Request request = MPI_REQUEST_NULL;
    /* On one rank, MPICH's MPI_Comm_idup can spin for ever against another thread's constructor. */
    const int result =
        world.any_crowded && parent && parent->in_world && !parent->is_inter && parent->size > 1
            ? world_finish(host()->Comm_idup(handle, copy, &request), &request)
            : host()->Comm_dup(handle, copy);
    return comm_made(result, copy, parent);
}
ALSO_PMPI(Comm_dup);

int MPI_Comm_idup(MPI_Comm handle, MPI_Comm *copy, MPI_Request *request)
{
    world.has_idups = true;
    return host()->Comm_idup(handle, copy, request);
}
ALSO_PMPI(Comm_idup);

int MPI_Comm_idup_with_info(MPI_Comm handle, MPI_Info info, MPI_Comm *copy, MPI_Request *request)
{
    world.has_idups = true;
    return host()->Comm_idup_with_info(handle, info, copy, request);
}
ALSO_PMPI(Comm_idup_with_info);

int MPI_Comm_dup_with_info(MPI_Comm handle, MPI_Info info, MPI_Comm *copy)
{
    const int result =
        comm_made(host()->Comm_dup_with_info(gathered(handle), info, copy), copy, comm_of(handle));
    return result ? result : take_info(result, *copy, info, "MPI_Comm_dup_with_info");
}
ALSO_PMPI(Comm_dup_with_info);

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    const int result =
        comm_made(host()->Comm_split_type(gathered(comm), type, key, info, made), made, NULL);
    return result ? result : take_info(result, *made, info, "MPI_Comm_split_type");
}
ALSO_PMPI(Comm_split_type);

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    const struct tally tally = tally_begin(CALL_Comm_split);
    return tally_end(tally, REASON_CONSTRUCTOR, 0,
                     comm_made(host()->Comm_split(gathered(comm), color, key, made), made, NULL));
}
ALSO_PMPI(Comm_split);

int MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *made)
{
    const struct tally tally = tally_begin(CALL_Comm_create);
    return tally_end(tally, REASON_CONSTRUCTOR, 0,
                     comm_made(host()->Comm_create(gathered(comm), group, made), made, NULL));
}
ALSO_PMPI(Comm_create);

#define CONSTRUCTOR(name, parameters, arguments)                                                   \
    int MPI_##name parameters                                                                      \
    {                                                                                              \
        return comm_made(host()->name arguments, made, NULL);                                      \
    }                                                                                              \
    ALSO_PMPI(name)

CONSTRUCTOR(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made),
            (comm, group, tag, made));
CONSTRUCTOR(Intercomm_merge, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made));
CONSTRUCTOR(Cart_create,
            (MPI_Comm comm, int count, const int sizes[], const int periods[], int reorder,
             MPI_Comm *made),
            (gathered(comm), count, sizes, periods, reorder, made));
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made),
            (gathered(comm), kept, made));
CONSTRUCTOR(Graph_create,
            (MPI_Comm comm, int count, const int index[], const int edges[], int reorder,
             MPI_Comm *made),
            (gathered(comm), count, index, edges, reorder, made));
CONSTRUCTOR(Dist_graph_create,
            (MPI_Comm comm, int count, const int sources[], const int degrees[],
             const int destinations[], const int weights[], MPI_Info info, int reorder,
             MPI_Comm *made),
            (gathered(comm), count, sources, degrees, destinations, weights, info, reorder, made));
CONSTRUCTOR(Dist_graph_create_adjacent,
            (MPI_Comm comm, int in, const int sources[], const int in_weights[], int out,
             const int destinations[], const int out_weights[], MPI_Info info, int reorder,
             MPI_Comm *made),
            (gathered(comm), in, sources, in_weights, out, destinations, out_weights, info, reorder,
             made));

/* Getting to know a communicator sets our attribute, which must come before the program's. */
static MPI_Comm known(MPI_Comm handle)
{
    comm_of(handle);
    return handle;
}

int MPI_Comm_set_attr(MPI_Comm comm, int key, void *value)
{
    return host()->Comm_set_attr(known(comm), key, value);
}
ALSO_PMPI(Comm_set_attr);

int MPI_Attr_put(MPI_Comm comm, int key, void *value)
{
    return host()->Comm_set_attr(known(comm), key, value);
}
ALSO_PMPI(Attr_put);

int MPII_Comm_set_attr(MPI_Comm comm, int key, void *value, int form)
{
    return host()->fortran_Comm_set_attr(known(comm), key, value, form);
}

int MPI_Comm_free(MPI_Comm *comm)
{
    return comm_end(comm, host()->Comm_free);
}
ALSO_PMPI(Comm_free);

int MPI_Comm_disconnect(MPI_Comm *comm)
{
    return comm_end(comm, host()->Comm_disconnect);
}
ALSO_PMPI(Comm_disconnect);

int shmlane_comm_served(MPI_Comm handle, int *served, const char **reason)
{
    if (!handle_is(handle, HANDLE_COMM))
        return error_on_comm(handle, MPI_ERR_COMM,
                             "shmlane_comm_served: comm is not a communicator");
    if (!served)
        return error_on_comm(handle, MPI_ERR_ARG, "shmlane_comm_served: served is null");
    const struct comm *comm = comm_of(handle);
    enum reason why = world_refuses(DISABLE_COLL);
    if (!why)
        why = comm ? comm->reason : REASON_ARGUMENT;
    if (why == REASON_NOT_SET_UP) /* its first blocking collective will be served */
        why = comm->spans_nodes && !comm->shares_a_node ? REASON_ONE_PER_NODE : SERVED;
    *served = why == SERVED;
    if (reason)
        *reason = reason_text(why);
    return MPI_SUCCESS;
}
