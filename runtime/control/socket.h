/* The sockets under control connections: abstract Unix ones, named by the nonce, and TCP. All are
 * non-blocking and close-on-exec. A few descriptors are kept in reserve, so that the overlay can be
 * repaired in an application that has used up the rest. The caller serializes all calls.
 *
 * Each function that makes a socket returns its descriptor, or -1 with errno set. */
#ifndef BH_RUNTIME_CONTROL_SOCKET_H
#define BH_RUNTIME_CONTROL_SOCKET_H

#include "runtime/hw/network.h"
#include "runtime/proc/peer.h"

int bh_socket_listen_local(uint64_t nonce);
/* On self->ips. */
int bh_socket_listen_tcp(const struct bh_address *self, uint16_t *port);

enum {
    BH_SOCKET_LOCAL = -1
};

/* To one of to->ips, or with BH_SOCKET_LOCAL to its Unix socket. A TCP connection may still be in
 * the making. */
int bh_socket_connect(const struct bh_address *to, int ip_index);

/* Connects over TCP only to see whether the node answers, and leaves the reserve alone. Any
 * thread. */
int bh_socket_probe(const uint8_t *ip, uint16_t port);

/* Of a TCP socket that has tried to connect; each consumes the error that it finds. Any thread.
 * Whether a router or a firewall has rejected it by ICMP, which errno may show as a refusal. */
bool bh_socket_was_rejected(int fd);
/* Whether the other node's kernel has accepted or refused the connection. */
bool bh_socket_was_answered(int fd);

int bh_socket_accept(int listener, bool may_use_reserve);

/* Which of address->ips the socket is connected to; BH_SOCKET_LOCAL if none. */
int bh_socket_remote_ip(int fd, const struct bh_address *address);

/* Whether the process with the address's pid still listens on its Unix socket. Any thread. */
bool bh_socket_is_alive(const struct bh_address *address);

/* Whether the error is this process's own lack of descriptors, memory or ports. */
bool bh_socket_is_shortage(int error);

void bh_socket_fill_reserve(void);
void bh_socket_empty_reserve(void);

#endif
