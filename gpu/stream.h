/* Work in a stream of the application. Under the library lock. Functions return error classes with
 * a message.
 *
 * The stream and the host signal each other through words in pinned memory. CUDA does not see that
 * dependency, so work which the host issues later may be held up behind the waiting stream: in a
 * hardware queue that the two share, or by the lazy loading of a kernel, which waits for all
 * streams and meanwhile keeps other threads out of the driver. Unless both are ruled out, the host
 * must release the stream without any call of the driver. */
#ifndef BH_GPU_STREAM_H
#define BH_GPU_STREAM_H

#include "gpu/gpu.h"

#include <stdatomic.h>

struct bh_gpu_app_stream {
    struct bh_gpu *gpu;
    struct CUstream_st *handle;
    bool allows_work;            /* Bulkhead's own streams run while this one waits */
    struct bh_gpu_buffer *probe; /* the signals of the test of that */
};

/* Each goes from 0 to 1, once. */
struct bh_gpu_signals {
    _Atomic uint32_t reached;  /* by the stream: the work before the operation has run */
    _Atomic uint32_t released; /* by the host: the stream may go on */
    _Atomic uint32_t passed;   /* by the stream: it uses the operation's memory no more */
};

int bh_gpu_signals_get(struct bh_gpu *gpu, struct bh_gpu_buffer **buffer);

static inline struct bh_gpu_signals *bh_gpu_signals_in(const struct bh_gpu_buffer *buffer)
{
    return (struct bh_gpu_signals *)buffer->address;
}

/* Once for each that was got. */
void bh_gpu_signals_release(struct bh_gpu_buffer *buffer);

enum {
    BH_GPU_MAX_COMMANDS = 8
};

/* Work to put in the stream. Zero it first. */
struct bh_gpu_batch {
    int count;
    struct bh_gpu_command {
        enum {
            BH_GPU_COPY,
            BH_GPU_PACK,
            BH_GPU_SIGNAL,
            BH_GPU_AWAIT
        } kind;
        uintptr_t to, from; /* a signal is at `to` */
        size_t size;
        struct bh_gpu_packing packing;
    } commands[BH_GPU_MAX_COMMANDS];
};

void bh_gpu_batch_add(struct bh_gpu_batch *batch, struct bh_gpu_command command);

/* All of these may drop the lock: the driver blocks while the stream's queue is full. */

/* `handle` is a cudaStream_t. A default stream is that of this thread's context. */
int bh_gpu_app_stream_open(struct bh_gpu_app_stream *stream, void *handle);

/* Rejects a stream that is being captured into a graph. */
int bh_gpu_app_stream_check(const struct bh_gpu_app_stream *stream);

int bh_gpu_app_stream_issue(const struct bh_gpu_app_stream *stream,
                            const struct bh_gpu_batch *batch);

/* The error that keeps all streams of the context from running, if any. */
int bh_gpu_app_stream_fault(const struct bh_gpu_app_stream *stream);

#endif
