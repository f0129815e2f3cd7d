#include "runtime/proc/status.h"

#include <mpi.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static struct {
    pthread_mutex_t mutex;
    struct bh_process_status status;
} process = {PTHREAD_MUTEX_INITIALIZER};

void bh_process_status_set_gpu(const struct bh_gpu_status *gpu)
{
    pthread_mutex_lock(&process.mutex);
    process.status.gpu = *gpu;
    pthread_mutex_unlock(&process.mutex);
}

void bh_process_status_set_link_rate(int rate)
{
    pthread_mutex_lock(&process.mutex);
    process.status.link_rate = rate;
    pthread_mutex_unlock(&process.mutex);
}

void bh_process_status_set_network(const char *text)
{
    pthread_mutex_lock(&process.mutex);
    snprintf(process.status.network, sizeof process.status.network, "%s", text);
    pthread_mutex_unlock(&process.mutex);
}

void bh_process_status_record_error(int error_class, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    pthread_mutex_lock(&process.mutex);
    if (process.status.error_class == MPI_SUCCESS) {
        process.status.error_class = error_class;
        vsnprintf(process.status.error, sizeof process.status.error, format, arguments);
    }
    pthread_mutex_unlock(&process.mutex);
    va_end(arguments);
}

struct bh_process_status bh_process_status_read(void)
{
    struct bh_process_status copy;

    pthread_mutex_lock(&process.mutex);
    copy = process.status;
    pthread_mutex_unlock(&process.mutex);
    return copy;
}
