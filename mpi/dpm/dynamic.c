/* Spawning processes, and connecting jobs through ports. */
#include "comm/ops/wait.h"
#include "dpm/handshake.h"
#include "dpm/spawn.h"
#include "ft/agree/agree.h"
#include "ft/detector/connected.h"
#include "mpi/api/check.h"
#include "runtime/util/settings.h"

/* Sets `result` to MPI_COMM_NULL, for every later error. */
static int check_rooted(const struct bh_comm *comm, int root, MPI_Comm *result)
{
    int error = bh_check_pointer(result, "the new communicator's argument");

    if (error != MPI_SUCCESS)
        return error;
    *result = MPI_COMM_NULL;
    if (bh_comm_is_inter(comm))
        return bh_error(MPI_ERR_COMM, "comm is an intercommunicator");
    if (root < 0 || root >= comm->size)
        return bh_error(MPI_ERR_ROOT, "root is %d, but the ranks are 0 to %d", root,
                        comm->size - 1);
    return MPI_SUCCESS;
}

static int spawn(const struct bh_spawn_arguments *arguments, int root, struct bh_comm *comm,
                 MPI_Comm *intercomm, int *errcodes)
{
    struct bh_comm *children = NULL;
    int count = 0, error = bh_spawn(comm, root, arguments, &count, &children);

    if (error == MPI_SUCCESS) {
        *intercomm = children->object.handle;
        count = children->remote->size;
    }
    for (int i = 0; i < count && errcodes != MPI_ERRCODES_IGNORE; i++)
        errcodes[i] = error == MPI_SUCCESS ? MPI_SUCCESS : MPI_ERR_SPAWN;
    return error;
}

static int comm_spawn(const char *command, char **argv, int maxprocs, MPI_Info info, int root,
                      struct bh_comm *comm, MPI_Comm *intercomm, int *errcodes)
{
    const struct bh_spawn_arguments arguments = {1, &command, &argv, &maxprocs, &info};

    return spawn(&arguments, root, comm, intercomm, errcodes);
}

static int comm_spawn_multiple(int count, char **commands, char ***argvs, const int *maxprocs,
                               const MPI_Info *infos, int root, struct bh_comm *comm,
                               MPI_Comm *intercomm, int *errcodes)
{
    const struct bh_spawn_arguments arguments = {count, (const char *const *)commands, argvs,
                                                 maxprocs, infos};

    return spawn(&arguments, root, comm, intercomm, errcodes);
}

static int comm_get_parent(MPI_Comm *parent)
{
    const struct bh_comm *parents = bh_spawn_parents();

    *parent = parents == NULL ? MPI_COMM_NULL : parents->object.handle;
    return MPI_SUCCESS;
}

/* The root's arguments are checked inside the handshake, where an error reaches the whole group. */
struct port_call {
    struct bh_port_handshake handshake;
    MPI_Info info;
    int (*accept_or_connect)(struct bh_port_handshake *handshake);
};

static int run_at_root(struct bh_port_handshake *handshake)
{
    const struct port_call *call = bh_container_of(handshake, struct port_call, handshake);
    struct bh_info *info = NULL;
    int error = bh_info_check(call->info, &info);
    const char *text = error == MPI_SUCCESS ? bh_info_get(info, "timeout") : NULL;
    int64_t timeout = 0;

    if (text != NULL && !bh_parse_duration(text, &timeout))
        error =
            bh_error(MPI_ERR_INFO_VALUE, "timeout=%s is not a duration; try 500ms or 10s", text);
    handshake->deadline = timeout == 0 ? 0 : bh_now() + timeout;
    return error == MPI_SUCCESS ? call->accept_or_connect(handshake) : error;
}

static int join_at_port(int (*accept_or_connect)(struct bh_port_handshake *handshake),
                        const char *port_name, MPI_Info info, int root, struct bh_comm *comm,
                        MPI_Comm *newcomm)
{
    struct port_call call = {
        {.meet = run_at_root, .comm = comm, .port = port_name}, info, accept_or_connect};
    struct bh_comm *made = NULL;
    int error = bh_port_handshake_run(&call.handshake, root, &made);

    if (error == MPI_SUCCESS)
        *newcomm = made->object.handle;
    return error;
}

/* An agreement is a barrier that ends whichever processes have failed, and on a revoked
 * communicator. */
static void part(struct bh_comm *comm)
{
    int flag = 1;
    struct bh_request *request;

    bh_connected_remove(comm);
    request = bh_agree_begin(comm, &flag);
    bh_request_wait(request);
    bh_request_destroy(request);
}

static int comm_disconnect(struct bh_comm *comm, MPI_Comm *handle)
{
    if (comm == bh_world || comm == bh_comm_self)
        return bh_leave(comm,
                        bh_error(MPI_ERR_COMM, "%s cannot be disconnected", comm->properties.name));
    return bh_leave_freeing(comm, handle, part);
}

#include "mpi/dpm/dynamic.inc"
