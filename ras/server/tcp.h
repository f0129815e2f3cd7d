/* The listener at BULKHEAD_RAS_ADDR, on each node that has that address. The node leader binds it,
 * and the next ranks there, its standbys, accept from the same socket, so that it answers while the
 * leader is frozen and after it has failed. Where the kernel forbids that sharing, the next leader
 * binds it anew. No other job can listen there meanwhile. */
#ifndef BH_RAS_SERVER_TCP_H
#define BH_RAS_SERVER_TCP_H

/* On the thread that starts MPI. An address that can never work is an error with a message. */
int bh_ras_tcp_init(void);

/* On the service thread, at the start and after each failure. */
void bh_ras_tcp_update(void);

/* On the service thread. */
void bh_ras_tcp_fini(void);

#endif
