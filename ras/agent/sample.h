/* This process's part of a snapshot. On the service thread. */
#ifndef BH_RAS_AGENT_SAMPLE_H
#define BH_RAS_AGENT_SAMPLE_H

#include "ras/model/wire.h"

/* On the thread that starts MPI, before the rest. */
void bh_ras_sample_init(void);

/* Any thread: MPI_Finalize has begun, unless that was noted before. */
void bh_ras_sample_finalizing(void);

/* Appends this process's answer. Beyond `size_limit` bytes it leaves out the newest communicators,
 * but never one that a call is blocked on. */
void bh_ras_sample_self(struct evbuffer *out, size_t size_limit);

/* The job's record, with nothing about the collection. */
struct bh_ras_job bh_ras_sample_job(void);

/* Appends the identities of the first `count` peers. */
void bh_ras_sample_peers(struct evbuffer *out, int count);

#endif
