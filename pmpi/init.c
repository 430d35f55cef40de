/* Start-up and shut-down: the one file that calls every module. */
#include "pmpi/init.h"

#include "p2p/p2p.h"
#include "pmpi/abi/quirks.h"
#include "pmpi/collective/spill.h"
#include "pmpi/comm/dormant.h"
#include "pmpi/comm/set_up.h"
#include "pmpi/core/host_wait.h"
#include "pmpi/core/join.h"
#include "pmpi/core/mistakes.h"
#include "pmpi/core/release.h"
#include "pmpi/core/report.h"
#include "pmpi/core/settings.h"
#include "pmpi/linked/linked.h"
#include "pmpi/request/request.h"
#include "pmpi/type/reducer.h"
#include "pmpi/window/proxy.h"
#include "shm/fork.h"
#include "shm/sleep.h"

static int finalize_key;

void library_prepare(void)
{
    world.everyone = MPI_COMM_NULL;
    request_sent = MPI_REQUEST_NULL;
}

static void stop_serving(void)
{
    /* The program's last collectives did not reach the host, which may therefore still have packets
     * to send or to answer. It would wait for those in MPI_Finalize without driving them. */
    MPI_Request request = MPI_REQUEST_NULL;
    host_finish(host.Ibarrier(world.everyone, &request), &request);
    spill_shut_down();
    p2p_progress();
    progress_run(PROGRESS_HOST);

    world.inactive = REASON_NOT_RUNNING;
    proxy_window_shut_down();
    comms_shut_down();
    atomic_store(&node_header(node.rank)->finished, true);
}

/* The first attribute of MPI_COMM_SELF is the last to be deleted, so this runs after the program's
 * own finalize callbacks. The segments stay mapped: the program may still hold their memory. */
static int shut_down(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    linked_atomics_shut_down();
    linked_channels_shut_down();
    linked_types_shut_down();
    if (world.inactive == REASON_VERSIONS)
        releases_part();
    else if (settings.report)
        report_finish(world_sharing_problem());
    if (library_is_active())
        stop_serving();
    requests_shut_down();
    reducer_shut_down();
    /* Later callbacks, or a session, may still use those windows and send messages. */
    if (!proxy_windows_in_use() && !world.has_channels)
        types_shut_down();
    world.yield_in_host_calls = world.yield_in_host_collectives = false;
    host.Comm_free(&world.self);
    host.Comm_free(&world.everyone);
    return host.Comm_free_keyval(&finalize_key);
}

static void start_serving(void)
{
    if (!settings.io_uring)
        sleep_forbid_uring();
    waiting_start();
    host_progress_start();
    fork_watch();
    spill_start();
    comms_start((struct dormancy){dormant_wake, dormant_forget});
    requests_start();
    proxy_window_start();
    comm_of(MPI_COMM_SELF); /* its messages must stay ours after the shut-down */
    comm_set_up(comm_of(MPI_COMM_WORLD), WITHIN_A_NODE);
}

static int start_up(int initialized)
{
    if (initialized != MPI_SUCCESS || world.size > 0)
        return initialized;
    abi_start();
    quirks_find();
    const enum reason inactive = world_join();
    int level;
    host.Query_thread(&level);
    node.one_caller = level != MPI_THREAD_MULTIPLE;

    /* The report and the linked interface work even while the library serves nothing. */
    host.Comm_create_keyval(copy_no_comm_attribute, shut_down, &finalize_key, NULL);
    host.Comm_set_attr(MPI_COMM_SELF, finalize_key, NULL);
    kernels_choose((enum isa)settings.isa);
    types_start();
    reducer_start();
    world.inactive = inactive;
    if (library_is_active())
        start_serving();
    warn_if_started_apart(world.size);
    report_start();
    return MPI_SUCCESS;
}

int wrap_MPI_Init(int *argc, char ***argv)
{
    return start_up(forward_MPI_Init(argc, argv));
}

int wrap_MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return start_up(forward_MPI_Init_thread(argc, argv, required, provided));
}

/* The program's last callbacks may send messages, and so may a session after this. Otherwise the
 * helper must go, or a process whose main thread ends with pthread_exit would live on. */
int wrap_MPI_Finalize(void)
{
    const int result = forward_MPI_Finalize();
    if (result == MPI_SUCCESS && !world.may_have_sessions)
        p2p_stop_helper();
    return result;
}
