/* MPI_Comm_join. Each side sends the name of a port over the socket, and the one with the lower
 * name accepts. Then each sends one byte with its outcome, which leaves the socket empty. */
#include "dpm/handshake.h"
#include "mpi/api/check.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

struct join {
    struct bh_port_handshake handshake;
    int socket;
};

static int reject_socket(ssize_t result)
{
    return result == 0 ? bh_error(MPIX_ERR_PROC_FAILED, "the other side has closed fd")
                       : bh_error(errno == EBADF || errno == ENOTSOCK || errno == ENOTCONN
                                      ? MPI_ERR_ARG
                                      : MPIX_ERR_PROC_FAILED,
                                  "cannot use fd: %s", bh_explain_errno(errno));
}

static int transfer(int socket, char *bytes, size_t size, bool sends)
{
    struct bh_blocking_wait wait = {0};
    int error = MPI_SUCCESS;

    while (size > 0 && error == MPI_SUCCESS) {
        ssize_t count = sends ? send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                              : recv(socket, bytes, size, MSG_DONTWAIT);

        if (count > 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
            struct bh_lock_hold hold = bh_lock_drop();

            poll(&(struct pollfd){socket, sends ? POLLOUT : POLLIN}, 1, 1);
            bh_lock_resume(hold);
            bh_progress();
            bh_blocking_wait_publish(&wait, NULL, NULL, 0, true);
        } else {
            error = reject_socket(count);
        }
    }
    bh_blocking_wait_end(&wait);
    return error;
}

static int swap(int socket, char *out, char *in, size_t size)
{
    int error = transfer(socket, out, size, true);

    return error == MPI_SUCCESS ? transfer(socket, in, size, false) : error;
}

/* Before the two are connected, only the socket tells that the other has given up or died. */
static int check_other_side(struct bh_port_handshake *handshake)
{
    char has_joined = true;
    ssize_t count = recv(bh_container_of(handshake, struct join, handshake)->socket, &has_joined, 1,
                         MSG_DONTWAIT | MSG_PEEK);

    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR))
        return reject_socket(count);
    return has_joined ? MPI_SUCCESS : bh_error(MPI_ERR_PORT, "the other side could not join");
}

static int meet(int socket, const char *own, const char *other, struct bh_comm **made)
{
    bool accepts = strcmp(own, other) < 0;
    struct join join = {{.meet = accepts ? bh_port_handshake_accept : bh_port_handshake_connect,
                         .check_progress = check_other_side,
                         .comm = bh_comm_self,
                         .port = accepts ? own : other},
                        socket};
    int error = bh_port_handshake_run(&join.handshake, 0, made);
    char has_joined = (char)(error == MPI_SUCCESS), other_has_joined;

    /* Once joined, a failure of the other is one of the new communicator. */
    swap(socket, &has_joined, &other_has_joined, 1);
    return error;
}

static int comm_join(int socket, MPI_Comm *intercomm)
{
    char own[MPI_MAX_PORT_NAME] = "", other[MPI_MAX_PORT_NAME] = "";
    struct bh_comm *made = NULL;
    int opening = bh_port_open(own), error = swap(socket, own, other, sizeof own);

    other[sizeof other - 1] = '\0';
    if (error == MPI_SUCCESS && opening == MPI_SUCCESS && other[0] == '\0')
        error = bh_error(MPI_ERR_PORT, "the other side could not open a port");
    if (error == MPI_SUCCESS)
        error = opening == MPI_SUCCESS ? meet(socket, own, other, &made) : opening;
    if (opening == MPI_SUCCESS)
        bh_port_close(own);
    *intercomm = error == MPI_SUCCESS ? made->object.handle : MPI_COMM_NULL;
    return error;
}

#include "mpi/dpm/join.inc"
