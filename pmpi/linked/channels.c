#include "pmpi/linked/channels.h"

#include "pmpi/core/errors.h"
#include "pmpi/linked/linked.h"

#include <pthread.h>
#include <stdlib.h>

struct channels {
    int count;
    MPI_Comm comms[MOST_CHANNELS];
};

static int channels_key = MPI_KEYVAL_INVALID;

static int free_channels(MPI_Comm comm, int key, void *value, void *extra)
{
    struct channels *channels = value;
    (void)comm, (void)key, (void)extra;
    for (int i = 0; i < channels->count; i++)
        wrap_MPI_Comm_free(&channels->comms[i]);
    free(channels);
    return MPI_SUCCESS;
}

static void make_key(void)
{
    host.Comm_create_keyval(copy_no_comm_attribute, free_channels, &channels_key, NULL);
}

int channels_of(MPI_Comm comm, int count, const MPI_Comm **comms)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct channels *channels = NULL;
    int found = 0;
    pthread_once(&once, make_key);
    int result = host.Comm_get_attr(comm, channels_key, &channels, &found);
    if (result != MPI_SUCCESS)
        return result;
    if (!found) {
        if (!(channels = calloc(1, sizeof *channels)))
            return error_on_comm(comm, MPI_ERR_NO_MEM, "out of memory for the threads' channels");
        if ((result = host.Comm_set_attr(comm, channels_key, channels)) != MPI_SUCCESS) {
            free(channels);
            return result;
        }
    }
    for (; channels->count < count; channels->count++) {
        /* A duplicate would run the program's attribute callbacks. */
        MPI_Comm *made = &channels->comms[channels->count];
        if ((result = wrap_MPI_Comm_split(comm, 0, 0, made)) != MPI_SUCCESS)
            return result;
        host.Comm_set_errhandler(*made, MPI_ERRORS_RETURN);
    }
    *comms = channels->comms;
    return MPI_SUCCESS;
}

void linked_channels_shut_down(void)
{
    void *channels;
    int found = 0;
    if (channels_key == MPI_KEYVAL_INVALID)
        return;
    host.Comm_get_attr(MPI_COMM_WORLD, channels_key, &channels, &found);
    if (found)
        host.Comm_delete_attr(MPI_COMM_WORLD, channels_key);
    host.Comm_free_keyval(&channels_key);
}
