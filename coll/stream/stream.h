/* MPIX_Stream objects, and the communicators that have one. Under the library lock. */
#ifndef BH_COLL_STREAM_STREAM_H
#define BH_COLL_STREAM_STREAM_H

#include "comm/communicator/comm.h"
#include "gpu/stream.h"

/* Stores element `index` of the application's statuses, for a binding with a layout of its own. */
typedef void bh_status_store(void *statuses, int index, const MPI_Status *status);

struct bh_mpi_stream {
    struct bh_object object;
    struct bh_gpu_app_stream cuda; /* its GPU is NULL unless it is a CUDA stream */
    bh_status_store *store_status; /* or NULL */

    /* Of the operations for which it waits. */
    int waits;
    size_t waiting_bytes;
    uint64_t behind_in; /* the latest poll that found an operation which it has not reached */
};

/* A communicator's BH_LAYER_STREAM. */
struct bh_stream_comm {
    struct bh_mpi_stream *stream; /* NULL for MPIX_STREAM_NULL */
    int waits;                    /* operations on it for which the stream waits */
    int error;                    /* the first that has not been reported */
};

static inline struct bh_stream_comm *bh_stream_comm_of(const struct bh_comm *comm)
{
    return comm->layers[BH_LAYER_STREAM];
}

/* Before the predefined communicators are made, and after all are gone. */
void bh_stream_comms_init(void);
void bh_stream_comms_fini(void);

/* From an entry point, since a CUDA stream starts the progress thread. `info` may be NULL. */
int bh_mpi_stream_create(const struct bh_info *info, struct bh_mpi_stream **stream);
void bh_mpi_stream_release(struct bh_mpi_stream *stream);

/* `stream` may be NULL. */
void bh_mpi_stream_attach(struct bh_comm *comm, struct bh_mpi_stream *stream);

#endif
