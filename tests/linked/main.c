/* Runs the groups that the command line names. TEST_LEVEL is funneled, serialized or multiple. */
#include "linked.h"

#include <pthread.h>

MPI_Datatype map_type;
MPI_Op compose_op;

struct map map_numbered(int number)
{
    return (struct map){2 * (uint64_t)number + 3, 7 * (uint64_t)number + 1};
}

struct map compose(struct map first, struct map second)
{
    return (struct map){first.scale * second.scale, first.shift * second.scale + second.shift};
}

static void compose_function(void *in, void *inout, int *count, MPI_Datatype *type)
{
    const struct map *first = in;
    struct map *second = inout;
    CHECK(*type == map_type);
    for (int i = 0; i < *count; i++)
        second[i] = compose(first[i], second[i]);
}

MPI_Datatype committed(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    return type;
}

MPI_Datatype contiguous(int count, MPI_Datatype base)
{
    MPI_Datatype type;
    MPI_Type_contiguous(count, base, &type);
    return committed(type);
}

MPI_Datatype gapped(MPI_Datatype base)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, base, &type);
    return committed(type);
}

MPI_Datatype mixed(void)
{
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8},
                           (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    return committed(type);
}

MPI_Comm extended_world(void)
{
    MPI_Comm comm;
    MPI_Info info = info_with(SHMLANE_EXTENSIONS_KEY, "true");
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_SUCCESS(MPI_Comm_set_info(comm, info));
    MPI_Info_free(&info);
    return comm;
}

struct node_window node_window_open(size_t bytes)
{
    struct node_window window;
    CHECK_SUCCESS(shmlane_win_allocate_node((MPI_Aint)bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD,
                                            &window.base, &window.comm, &window.win));
    CHECK_WINDOW(window.win, SERVED);
    MPI_Comm_rank(window.comm, &window.rank);
    MPI_Comm_size(window.comm, &window.size);
    MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
    memset(window.base, 0, bytes);
    MPI_Win_lock_all(0, window.win);
    node_window_settle(&window);
    return window;
}

void node_window_settle(const struct node_window *window)
{
    MPI_Win_flush_all(window->win);
    MPI_Win_sync(window->win);
    MPI_Barrier(window->comm);
    MPI_Win_sync(window->win);
}

void node_window_close(struct node_window *window)
{
    MPI_Win_unlock_all(window->win);
    CHECK_SUCCESS(MPI_Win_free(&window->win));
    MPI_Comm_free(&window->comm);
}

struct worker {
    pthread_t id;
    int thread;
    void (*body)(int thread, void *context);
    void *context;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    worker->body(worker->thread, worker->context);
    return NULL;
}

void run_threads(int count, void (*body)(int thread, void *context), void *context)
{
    struct worker *workers = allocate((size_t)count * sizeof *workers);
    for (int i = 1; i < count; i++) {
        workers[i] = (struct worker){.thread = i, .body = body, .context = context};
        CHECK_EQUAL(pthread_create(&workers[i].id, NULL, work, &workers[i]), 0);
    }
    body(0, context);
    for (int i = 1; i < count; i++)
        pthread_join(workers[i].id, NULL);
    free(workers);
}

int node_of(int rank)
{
    char *list = getenv("TEST_NODES");
    long node = 0;
    for (int i = 0; list && i <= rank; i++)
        node = strtol(list + (i > 0), &list, 10);
    return (int)node;
}

int main(int argc, char **argv)
{
    static const struct group groups[] = {
        {"windows", run_windows},
        {"user-ops", run_user_ops},
        {"race", run_race},
        {"reductions", run_reductions},
        {"types", run_types},
        {"queries", run_queries},
        {"indexed", run_indexed},
        {"threads", run_thread_teams},
        {"standing-aside", run_standing_aside},
    };
    const char *level = getenv("TEST_LEVEL");
    test_init(&argc, &argv,
              !level || strcmp(level, "multiple") == 0 ? MPI_THREAD_MULTIPLE
              : strcmp(level, "serialized") == 0       ? MPI_THREAD_SERIALIZED
                                                       : MPI_THREAD_FUNNELED);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    map_type = contiguous(2, MPI_UINT64_T);
    MPI_Op_create(compose_function, false, &compose_op);
    test_run_groups(argc, argv, groups, LENGTH(groups));
    MPI_Op_free(&compose_op);
    MPI_Type_free(&map_type);
    return test_finalize();
}
