/* The clients of the status sockets. Their number, their input and their unread output are all
 * bounded, since they use the descriptors and memory of an application. On the service thread. */
#ifndef BH_RAS_SERVER_CLIENT_H
#define BH_RAS_SERVER_CLIENT_H

#include "ras/model/event.h"

/* On the thread that starts MPI, before the rest. */
void bh_ras_clients_init(void);

/* Whether another client can be taken, if need be by dropping one that has been idle for long. */
bool bh_ras_clients_make_room(void);

/* Takes over the connected, non-blocking socket. */
void bh_ras_client_serve(int fd);

/* Sends the event to those that monitor. */
void bh_ras_clients_notify(const struct bh_ras_event *event, void *unused);

/* Sends what the kernel takes at once, and closes all. */
void bh_ras_clients_fini(void);

#endif
