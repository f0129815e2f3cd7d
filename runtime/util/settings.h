/* The BULKHEAD_* environment variables: one table for parsing, checking and listing them.
 * They are loaded before other threads start and only read afterwards. */
#ifndef BH_RUNTIME_UTIL_SETTINGS_H
#define BH_RUNTIME_UTIL_SETTINGS_H

#include "runtime/util/util.h"

enum bh_transport_choice {
    BH_TRANSPORT_AUTO,
    BH_TRANSPORT_UCX
};
enum bh_network_scope_choice {
    BH_NETWORK_SCOPE_JOB,
    BH_NETWORK_SCOPE_NETWORK
};
enum bh_gpu_choice {
    BH_GPU_AUTO,
    BH_GPU_STAGED,
    BH_GPU_OFF
};
enum bh_gpu_direct_choice {
    BH_GPU_DIRECT_AUTO,
    BH_GPU_DIRECT_ON,
    BH_GPU_DIRECT_OFF
};
enum bh_wait_choice {
    BH_WAIT_AUTO,
    BH_WAIT_SPIN,
    BH_WAIT_YIELD,
    BH_WAIT_SLEEP
};
enum bh_progress_choice {
    BH_PROGRESS_CALLS,
    BH_PROGRESS_THREAD
};
enum bh_single_copy_choice {
    BH_SINGLE_COPY_AUTO,
    BH_SINGLE_COPY_ALWAYS,
    BH_SINGLE_COPY_OFF
};
enum bh_zero_copy_choice {
    BH_ZERO_COPY_AUTO,
    BH_ZERO_COPY_ALWAYS,
    BH_ZERO_COPY_OFF
};
enum bh_partition_choice {
    BH_PARTITION_QUORUM,
    BH_PARTITION_CONTINUE
};

/* Durations are in nanoseconds, with 0 for `off`. Texts are NULL when unset. */
struct bh_settings {
    int transport; /* enum bh_transport_choice */
    const char *net_device;
    int wait;     /* enum bh_wait_choice */
    int progress; /* enum bh_progress_choice */
    const char *tuning;
    int64_t credit_limit;
    int single_copy; /* enum bh_single_copy_choice */
    int zero_copy;   /* enum bh_zero_copy_choice */
    int64_t failure_timeout;
    int partition; /* enum bh_partition_choice */
    int64_t startup_timeout;
    const char *checkpoint_dir, *checkpoint_name;
    int64_t checkpoint_interval; /* -1 for `auto` */
    int checkpoint_keep, checkpoint_async, checkpoint_parity, checkpoint_group;
    int64_t end_time, stop_margin;
    int crash_limit, regrow;
    const char *state_dir;
    const char *ras_addr;
    int gpu; /* enum bh_gpu_choice */
    int64_t gpu_fragment, gpu_cache;
    int gpu_health, gpu_direct, nccl;
    int64_t nccl_threshold;
    const char *launcher;
    int network_scope; /* enum bh_network_scope_choice */
    const char *parent;
    int replacement;
    int initial_errhandler; /* fatal, abort or return, in that order */
    const char *cc, *cxx, *prterun;
    int verbose;
    const char *log;
};

extern struct bh_settings bh_settings BH_HIDDEN;

struct bh_setting_info {
    const char *name, *default_value, *meaning;
};

/* Fills bh_settings from the environment. A bad value is MPI_ERR_ARG, with a message. */
int bh_settings_load(void);

/* Logs a warning for each BULKHEAD_* variable that is not a setting. */
void bh_settings_warn_unknown(void);

/* The table's row `index`, or NULL past its end. */
const struct bh_setting_info *bh_setting_at(size_t index);

/* Reads "512", "16K" or "1.5MiB". */
bool bh_parse_size(const char *text, int64_t *bytes);

/* The text that the environment gives a row, or its default; NULL for another name of a setting. */
const char *bh_setting_text(size_t index);

/* Checks `text`, and puts it in the environment. Before bh_settings_load. */
int bh_setting_set(size_t index, const char *text);

/* Reads "500ms", "1.5s", "2m", "1h", "250us", a bare number of seconds, or "off" (0). */
bool bh_parse_duration(const char *text, int64_t *nanoseconds);

/* How long to wait for a failed process to let go of what its kernel holds for it. Finite even with
 * the failure timeout off. */
static inline int64_t bh_failed_holder_timeout(void)
{
    return BH_MAX(bh_settings.failure_timeout, BH_SECOND);
}

#endif
