/* Whether any pointer of this process can be device memory. Under the library lock.
 *
 * None can until the application has loaded NVIDIA's driver, which it may do at any time. Bulkhead
 * never loads the driver for it. */
#ifndef BH_GPU_PRESENCE_H
#define BH_GPU_PRESENCE_H

#include "runtime/util/settings.h"

/* A build without CUDA has only the headers of device memory; this keeps the calls out. */
#ifndef BH_CUDA
#define BH_CUDA 0
#endif

/* Points to NULL while the driver is known to be absent. */
extern void *const volatile *bh_gpu_driver_loaded BH_HIDDEN;

/* The one test that a host buffer pays for. False is certain; on true, ask bh_gpu_locate. */
#define bh_gpu_is_possible() (BH_CUDA && bh_unlikely(*bh_gpu_driver_loaded != NULL))

/* Whether the application has loaded the driver, whose functions may then be called. */
bool bh_gpu_is_present(void);

/* Whether device memory would be recognized, if the application had any. */
static inline bool bh_gpu_is_enabled(void)
{
    return BH_CUDA && bh_settings.gpu != BH_GPU_OFF;
}

/* The value of the info key mpi_memory_alloc_kinds. */
static inline const char *bh_memory_alloc_kinds(void)
{
    return bh_gpu_is_enabled() ? "mpi,system,cuda" : "mpi,system";
}

#endif
