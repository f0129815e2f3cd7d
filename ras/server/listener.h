/* A listening socket from which clients are taken as there is room for them; the rest wait in the
 * kernel's backlog. On the service thread. */
#ifndef BH_RAS_SERVER_LISTENER_H
#define BH_RAS_SERVER_LISTENER_H

#include <sys/socket.h>

struct bh_ras_listener;

/* Any thread: a non-blocking socket that listens at the address, or -1 with errno. */
int bh_ras_listen(const struct sockaddr *address, socklen_t length);

/* Takes over the socket. */
struct bh_ras_listener *bh_ras_listener_open(int fd);

/* Harmless on NULL. */
void bh_ras_listener_close(struct bh_ras_listener *listener);

#endif
