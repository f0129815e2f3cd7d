/* Buffers that may be in device memory, and local work on them. Under the library lock. Functions
 * return error classes with a message. Only bh_buffer_copy_anywhere may be called without
 * bh_gpu_is_possible(). */
#ifndef BH_COMM_DEVICE_VIEW_H
#define BH_COMM_DEVICE_VIEW_H

#include "comm/datatype/datatype.h"
#include "gpu/gpu.h"

/* `gpu` is NULL for a buffer in host memory, or an empty one. */
int bh_device_locate(const struct bh_buffer *buffer, struct bh_gpu **gpu);

/* Whether the host may touch the buffer. */
static inline bool bh_buffer_is_on_host(const struct bh_buffer *buffer)
{
    struct bh_gpu *gpu;

    return !bh_gpu_is_possible() || (bh_device_locate(buffer, &gpu) == MPI_SUCCESS && gpu == NULL);
}

/* A buffer, its GPU if any, and then its flattened type in the form that kernels walk. */
struct bh_view {
    struct bh_buffer buffer;
    struct bh_gpu *gpu;
    struct bh_gpu_node root;
    uint64_t bits; /* the OR of all offsets, strides and sizes */
    /* NULL if the root has no children. The first launch copies the nodes to the table. */
    struct bh_gpu_buffer *nodes, *table;
    bool is_uploaded;
};

/* Close it, also after an error, once no work uses it. All that work must be in one stream. */
int bh_view_open(struct bh_view *view, const struct bh_buffer *buffer);
void bh_view_close(struct bh_view *view);

/* The address of its packed form if that is the buffer itself, else 0. */
uintptr_t bh_view_contiguous(const struct bh_view *view);

/* As bh_buffer_pack and bh_buffer_unpack. On a device they only put the work in the stream, and
 * `packed` must be memory that its kernels can reach. */
int bh_view_pack(struct bh_view *view, enum bh_gpu_stream stream, size_t offset, uintptr_t packed,
                 size_t size);
int bh_view_unpack(struct bh_view *view, size_t offset, uintptr_t packed, size_t size);

/* The kernel's argument for those, if the view is not contiguous. */
struct bh_gpu_packing bh_view_packing(const struct bh_view *view, size_t offset, uintptr_t packed,
                                      size_t size, bool unpacks);

/* Local work that has been put in BH_GPU_IN, and the buffers that it uses. Zero it first. */
struct bh_device_work {
    struct bh_gpu *gpu; /* NULL if there is none */
    struct bh_gpu_buffer *buffers;
};

/* Closes the view, but leaves its buffers to the work. */
void bh_view_close_after(struct bh_view *view, struct bh_device_work *work);

/* copy.c */

/* As bh_device_copy, for buffers that are ready. Within one device it leaves the copy in `work`,
 * also after an error. */
int bh_device_begin_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size,
                         struct bh_device_work *work);

/* As bh_gpu_drain; then it puts the buffers back. */
int bh_device_finish(struct bh_device_work *work, int error);

/* As bh_gpu_await_default_stream, for the device of the buffer, if any. */
int bh_device_await_default_stream(const struct bh_buffer *buffer);

/* The rest begins after the default stream, and has finished when it returns, also with an error.
 */

/* As bh_buffer_copy. Two contiguous buffers may overlap. */
int bh_device_copy(const struct bh_buffer *to, const struct bh_buffer *from, size_t size);

static inline int bh_buffer_copy_anywhere(const struct bh_buffer *to, const struct bh_buffer *from,
                                          size_t size)
{
    if (bh_gpu_is_possible())
        return bh_device_copy(to, from, size);
    if (size > 0)
        bh_buffer_copy(to, from, size);
    return MPI_SUCCESS;
}

/* As bh_buffer_pack_external or, unless `packs`, bh_buffer_unpack_external. */
int bh_device_convert(const struct bh_buffer *buffer, const struct bh_buffer *external, bool packs);

/* For work that only the host can do: a buffer itself if it is in host memory, else a copy there
 * with the same type map. */
struct bh_host_copy {
    struct bh_buffer host, original;
    void *memory;
};

/* Allocates the copy of a buffer that is in device memory, without its contents. */
int bh_host_copy_allocate(struct bh_host_copy *copy, const struct bh_buffer *buffer);

/* Close it also after an error. Closing returns `error` if that is one; else it first writes the
 * copy back if `has_changed`. */
int bh_host_copy_open(struct bh_host_copy *copy, const struct bh_buffer *buffer,
                      bool needs_contents);
int bh_host_copy_close(struct bh_host_copy *copy, bool has_changed, int error);

#endif
