/* The calls that set a communicator's info keys and attributes. */
#include "pmpi/comm/annotations.h"

#include "pmpi/comm/agreement.h"
#include "pmpi/comm/set_up.h"
#include "pmpi/core/errors.h"
#include "pmpi/core/info.h"
#include "pmpi/core/settings.h"

#define ALGORITHM_KEY "shmlane_algorithm"

static bool are_equal(const void *signature, const void *other)
{
    return memcmp(signature, other, SIGNATURE_BYTES) == 0;
}

bool info_has_comm_keys(MPI_Info info)
{
    char value[MPI_MAX_INFO_VAL + 1];
    return info_find(info, SHMLANE_EXTENSIONS_KEY, value) || info_find(info, ALGORITHM_KEY, value);
}

int comm_take_info(int result, MPI_Comm handle, MPI_Info info, enum call_name name)
{
    const char *call = call_text(name);
    struct comm *comm = result == MPI_SUCCESS ? comm_of(handle) : NULL;
    if (!comm || !comm_is_ours(&comm->facts))
        return result;
    union {
        struct {
            int8_t extensions; /* -1 for a bad value */
            bool forces, misspelt;
            struct forced forced;
        };
        char bytes[SIGNATURE_BYTES];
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
        comm_set_up(comm, ANYWHERE);
    if (keys.forces && comm->team)
        team_force(comm->team, &keys.forced);
    comm_update_fast(comm);
    return MPI_SUCCESS;
}

int wrap_MPI_Comm_set_info(MPI_Comm comm, MPI_Info info)
{
    return comm_take_info(forward_MPI_Comm_set_info(comm, info), comm, info, CALL_Comm_set_info);
}

int wrap_MPI_Comm_get_info(MPI_Comm handle, MPI_Info *info)
{
    const struct comm *comm = comm_known(handle);
    return info_add_extensions(forward_MPI_Comm_get_info(handle, info), comm && comm->extensions,
                               info);
}

int wrap_MPI_Comm_set_attr(MPI_Comm comm, int key, void *value)
{
    comm_note_attribute(comm, key);
    return forward_MPI_Comm_set_attr(comm, key, value);
}

int wrap_MPI_Attr_put(MPI_Comm comm, int key, void *value)
{
    comm_note_attribute(comm, key);
    return forward_MPI_Comm_set_attr(comm, key, value);
}

int wrap_MPII_Comm_set_attr(MPI_Comm comm, int key, void *value, int form)
{
    comm_note_attribute(comm, key);
    return forward_MPII_Comm_set_attr(comm, key, value, form);
}
