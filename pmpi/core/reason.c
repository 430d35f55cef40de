#include "pmpi/core/reason.h"

static const struct {
    const char *text, *advice; /* neither may need escaping in JSON */
} reasons[REASON_COUNT] = {
    [SERVED] = {"", ""},
    [REASON_NOT_RUNNING] = {"made outside MPI_Init and MPI_Finalize, as with sessions",
                            "use MPI_Init or MPI_Init_thread"},
    [REASON_DISABLED] = {"disabled by SHMLANE_DISABLE", "unset it on every rank"},
    [REASON_GPU] = {"the host may be handed GPU pointers",
                    "set SHMLANE_HOST_BUFFERS=1 if all buffers are in host memory"},
    [REASON_OTHER_ABI] =
        {"the host's sizes or constants differ from those that shmlane was built for",
         "build shmlane against this host's mpi.h"},
    [REASON_OPENSHMEM] = {"the program has loaded Open MPI's OpenSHMEM",
                          "do not link liboshmem unless it is used"},
    [REASON_FAULT_TOLERANCE] = {"the host may revoke communicators after a failure",
                                "run without --with-ft"},
    [REASON_VERSIONS] = {"ranks have loaded different releases of shmlane",
                         "install the same release on every node"},
    [REASON_NO_SHARING] = {"ranks cannot share memory",
                           "allow memfd_create, mount /proc, and raise ulimit -f and -v"},
    [REASON_USER_NAMESPACES] =
        {"the ranks of a node are in different user namespaces, as under Apptainer without setuid",
         "give them one container: use apptainer exec --sharens, or one instance for each node, or "
         "run mpiexec inside the container"},
    [REASON_NO_ROOM] = {"a rank had no room in its shared segment", "raise ulimit -f and -v"},
    [REASON_NO_CHANNELS] = {"a rank had no memory or no helper thread for messages",
                            "raise ulimit -f, -v and -u"},
    [REASON_INTERCOMM] = {"the communicator is an intercommunicator",
                          "merge it with MPI_Intercomm_merge"},
    [REASON_FOREIGN] = {"the communicator has processes from outside MPI_COMM_WORLD",
                        "start all processes with one mpiexec"},
    [REASON_SPANS_NODES] = {"the communicator spans nodes",
                            "split it with MPI_COMM_TYPE_SHARED where the work allows"},
    [REASON_ONE_PER_NODE] = {"each node has only one rank of the communicator",
                             "nothing: there is no work within a node"},
    [REASON_TWO_PER_NODE] = {"no node has more than two ranks of the reduce-scatter",
                             "nothing: the host is faster there"},
    [REASON_TOO_MANY] = {"too many communicators span nodes", "free those that are not in use"},
    [REASON_ORDER] = {"the operation does not commute and the communicator spans nodes",
                      "declare it commutative if it is"},
    [REASON_NOT_SET_UP] = {"the communicator has not had a blocking collective yet",
                           "call MPI_Barrier once after MPI_Comm_idup"},
    [REASON_AFTER_IDUP] = {"an MPI_Comm_idup of Open MPI's may have been unfinished at the first "
                           "blocking collective on a communicator that spans nodes",
                           "call MPI_Barrier once on the communicator before MPI_Comm_idup"},
    [REASON_TOO_LONG] = {"ranks times bytes is over 4 MiB for a nonblocking collective",
                         "use the blocking call, or shorter messages"},
    [REASON_LARGE_UNIT] =
        {"one element of the type is over 16 KiB, on over 8 ranks or across nodes",
         "reduce more elements of a smaller type"},
    [REASON_LONG_VECTOR] =
        {"a user-defined op must see a vector of over 16 KiB whole, on over 8 ranks or across "
         "nodes",
         "set shmlane_extensions on the communicator if the op works on any part of it"},
    [REASON_NO_HEAP] = {"a rank had no heap for a user-defined op's operands", "raise ulimit -v"},
    [REASON_THREAD_SPLIT] = {"the host gives each thread a channel that others must not drive",
                             "unset I_MPI_THREAD_SPLIT"},
    [REASON_HOST_EXTENSION] =
        {"the communicator comes from an extension of the host, or from before MPI_Init",
         "nothing: only the host can drive it"},
    [REASON_OPERATION] = {"shmlane has no kernel for the operation on that type",
                          "use a standard pair of type and operation"},
    [REASON_USER_OP] = {"the work is the program's own function", "nothing: there is none to save"},
    [REASON_ARGUMENT] = {"an argument is not valid", "see the host's error"},
    [REASON_NO_ACCESS] = {"the kernel refuses cross-process access (process_vm_readv), and a rank "
                          "could not start its helper thread",
                          "use MPI_Alloc_mem or MPI_Win_allocate; or set kernel.yama.ptrace_scope "
                          "to 0, allow process_vm_readv and process_vm_writev, and stay dumpable"},
    [REASON_HOST_MEMORY] = {"the memory is the host's", "see the reason for MPI_Alloc_mem"},
    [REASON_HOST_MESSAGE] = {"the host matched the message, or there is none",
                             "see the reason for MPI_Mprobe or MPI_Improbe"},
    [REASON_BEING_FREED] =
        {"the first blocking collective on the communicator is in a delete callback",
         "make one before MPI_Comm_free"},
    [REASON_ALGORITHM] = {"the chosen algorithm is host",
                          "see SHMLANE_ALGORITHM, the key shmlane_algorithm and the tuning file"},
    [REASON_CONSTRUCTOR] =
        {"the host makes such communicators",
         "with a core for each rank that takes microseconds; with fewer, make few of them"},
    [REASON_HOST_REQUEST] =
        {"the request is the host's",
         "see the reason for the call that made it; partitioned and generalized "
         "requests are never served"},
    [REASON_LOCAL_OBJECT] =
        {"datatypes and groups are the host's",
         "make each one once and keep it; communicate with a type instead of packing"},
    [REASON_FILE] = {"shmlane does not serve MPI-IO",
                     "look to the file system, and to the host's hints for MPI-IO"},
};

const char *reason_text(enum reason reason)
{
    return reasons[reason].text;
}

const char *reason_advice(enum reason reason)
{
    return reasons[reason].advice;
}
