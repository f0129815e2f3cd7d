/* Control connections between real processes, over Unix sockets and over TCP on loopback. */
#include "runtime/control/control.h"

#include "runtime/control/service.h"
#include "runtime/control/socket.h"
#include "runtime/control/wire.h"
#include "test/unit/peers.h"

#include <mpi.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum role {
    ECHOES,
    CLOSES_GRACEFULLY,
    FORKS_AND_DIES,
    DIES_UNCONNECTED,
    ROLES
};

enum {
    PEERS = 2 * ROLES, /* each role on this node and on another */
    MESSAGES = 40,
    NO_LOSS = -1
};

static struct {
    struct bh_address address;
    atomic_bool is_listening, has_forked;
} * shared;

static atomic_int received[PEERS + 1], losses[PEERS + 1];

/* Each process is a job of its own. */
static int number_of(const struct bh_peer *peer)
{
    return (int)(peer->id >> 32);
}

static void start_as(int job, uint64_t node, bh_control_handler *handler)
{
    static const uint8_t loopback[16] = {[10] = 0xff, 0xff, 127, 0, 0, 1};
    struct bh_address *self = &shared[job].address;

    *self = (struct bh_address){BH_ADDRESS_VERSION, 0, 1, bh_peer_id_of((uint32_t)job, 0), node};
    self->pid = getpid();
    bh_random_bytes(&self->nonce, sizeof self->nonce);
    bh_random_bytes(self->key, sizeof self->key);
    memcpy(self->ips[self->ip_count++], loopback, sizeof loopback);
    EXPECT(bh_service_init() == MPI_SUCCESS && bh_control_init(self) == MPI_SUCCESS);
    bh_self = bh_peer_add(self, sizeof *self);
    bh_control_handle(BH_CONTROL_RAS, handler);
    bh_control_start();
    shared[job].is_listening = true;
}

static void echo(struct bh_peer *from, const void *payload, size_t size)
{
    bh_control_send(from, BH_CONTROL_RAS, payload, size);
    received[0]++;
}

/* It has never heard of process 0, which must send its address. */
static _Noreturn void be_peer(int job)
{
    enum role role = (job - 1) % ROLES;

    start_as(job, job <= ROLES ? 0 : (uint64_t)job, echo);
    AWAIT(role == DIES_UNCONNECTED || (role != ECHOES && received[0] == 2));
    if (role == CLOSES_GRACEFULLY)
        bh_control_fini();
    /* The child outlives the test by a moment; until then it must not hide the failure. */
    if (role == FORKS_AND_DIES && fork() == 0) {
        shared[job].has_forked = true;
        AWAIT(kill(shared[0].address.pid, 0) != 0);
    }
    AWAIT(role != FORKS_AND_DIES || shared[job].has_forked);
    _exit(0);
}

/* From nothing to more than a socket holds. */
static size_t size_of_message(int number)
{
    return number % 20 == 19 ? 3 << 20 : (size_t)number * (size_t)number * 37;
}

static void check_echo(struct bh_peer *from, const void *payload, size_t size)
{
    int number = received[number_of(from)];

    EXPECT(size == size_of_message(number) && (uintptr_t)payload % 8 == 0);
    for (size_t i = 0; i < size; i++)
        EXPECT(((const uint8_t *)payload)[i] == (uint8_t)(i / 7 + (size_t)number));
    received[number_of(from)]++;
}

static void send_message(struct bh_peer *to, int number)
{
    uint8_t *bytes = bh_alloc(size_of_message(number));

    for (size_t i = 0; i < size_of_message(number); i++)
        bytes[i] = (uint8_t)(i / 7 + (size_t)number);
    bh_control_send(to, BH_CONTROL_RAS, bytes, size_of_message(number));
    free(bytes);
}

static void note_loss(struct bh_peer *peer, enum bh_control_loss loss)
{
    EXPECT(atomic_exchange(&losses[number_of(peer)], (int)loss) == NO_LOSS);
}

/* With the right key, but then with a header that must end the connection at once. */
static void send_bad_header(const struct bh_peer *peer, bool says_hello,
                            struct bh_wire_header header)
{
    struct bh_wire_handshake handshake = bh_wire_make_handshake(peer->address->key);
    struct bh_wire_header hello = {BH_WIRE_HELLO, sizeof(struct bh_address)};
    struct bh_address unknown = {BH_ADDRESS_VERSION, 0, 1, bh_peer_id_of(PEERS + 1, 0)};
    struct pollfd client = {
        bh_socket_connect(peer->address, bh_peer_is_on_this_node(peer) ? BH_SOCKET_LOCAL : 0),
        POLLOUT};
    char answer[1024];

    EXPECT(client.fd >= 0 && poll(&client, 1, -1) == 1);
    EXPECT(write(client.fd, &handshake, sizeof handshake) > 0);
    if (says_hello)
        EXPECT(write(client.fd, &hello, sizeof hello) > 0 &&
               write(client.fd, &unknown, sizeof unknown) > 0);
    EXPECT(write(client.fd, &header, sizeof header) > 0);
    client.events = POLLIN;
    while (poll(&client, 1, -1) == 1 && read(client.fd, answer, sizeof answer) > 0)
        EXPECT(says_hello);
    close(client.fd);
}

/* Also in the middle of a message, and with echoes unread. */
static void break_connections(void)
{
    for (int fd = 3; fd < 64; fd++) {
        struct sockaddr_storage other;

        if (getpeername(fd, (struct sockaddr *)&other, &(socklen_t){sizeof other}) == 0)
            shutdown(fd, SHUT_RDWR);
    }
}

static void test_echo(struct bh_peer *peer, pid_t pid)
{
    send_bad_header(peer, false, (struct bh_wire_header){BH_CONTROL_RAS, 0});
    send_bad_header(peer, false, (struct bh_wire_header){BH_WIRE_HELLO, UINT32_MAX});
    send_bad_header(peer, true,
                    (struct bh_wire_header){BH_CONTROL_RAS, BH_CONTROL_MAX_PAYLOAD + 1});
    send_bad_header(peer, true, (struct bh_wire_header){BH_CONTROL_TYPES, 0});
    for (int number = 0; number < MESSAGES; number++) {
        send_message(peer, number);
        if (number % 7 == 5)
            break_connections();
    }
    AWAIT(received[number_of(peer)] == MESSAGES);
    EXPECT(losses[number_of(peer)] == NO_LOSS && bh_control_is_flushed(peer));
    EXPECT(bh_socket_is_alive(peer->address) && kill(pid, SIGKILL) == 0);
}

static void do_nothing(void *unused BH_UNUSED)
{
}

static void test_peer(int job, pid_t pid)
{
    static const int expected[ROLES] = {BH_CONTROL_CLOSED, BH_CONTROL_GRACEFUL_CLOSE,
                                        BH_CONTROL_CLOSED, BH_CONTROL_REFUSED};
    enum role role = (job - 1) % ROLES;

    AWAIT(shared[job].is_listening);

    struct bh_peer *peer = bh_peer_add(&shared[job].address, sizeof(struct bh_address));
    if (role == ECHOES)
        test_echo(peer, pid);
    for (int number = 0; number < 2 && (role == CLOSES_GRACEFULLY || role == FORKS_AND_DIES);
         number++) {
        send_message(peer, number);
        AWAIT(received[job] == number + 1);
    }
    EXPECT(waitpid(pid, NULL, 0) == pid);
    /* Another process that takes over the name does not pass for the failed one. */
    if (role == DIES_UNCONNECTED)
        EXPECT(bh_socket_listen_local(peer->address->nonce) >= 0);
    send_message(peer, 0); /* raises no SIGPIPE */
    /* Nothing has shown that the host which refuses is the peer's. */
    if (role == DIES_UNCONNECTED && !bh_peer_is_on_this_node(peer)) {
        AWAIT(bh_control_is_closed(peer));
        bh_service_call(do_nothing, NULL);
        EXPECT(losses[job] == NO_LOSS);
        return;
    }
    AWAIT(losses[job] != NO_LOSS);
    if (losses[job] != expected[role])
        bh_die("process %d was lost in way %d, not %d", job, losses[job], expected[role]);
    EXPECT(bh_control_is_closed(peer));
    EXPECT(!bh_socket_is_alive(peer->address));
}

int main(void)
{
    pid_t pids[PEERS + 1];

    shared = mmap(NULL, (PEERS + 1) * sizeof *shared, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(shared != MAP_FAILED);
    for (int job = 1; job <= PEERS; job++) {
        losses[job] = NO_LOSS;
        if ((pids[job] = fork_peer()) == 0)
            be_peer(job);
    }
    bh_control_on_loss(note_loss);
    start_as(0, 0, check_echo);
    for (int job = 1; job <= PEERS; job++)
        test_peer(job, pids[job]);
    bh_control_fini();
    bh_service_fini();
    return 0;
}
