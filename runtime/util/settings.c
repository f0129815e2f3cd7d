#include "runtime/util/settings.h"

#include "runtime/util/log.h"
#include "runtime/util/trace.h"

#include <ctype.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct bh_settings bh_settings;

enum kind {
    CHOICE,
    COUNT,
    DURATION,
    DURATION_OR_AUTO, /* which is -1 */
    SIZE,
    TEXT,
    UNPARSED, /* for scripts, or read where it is needed */
    ALIAS     /* another name for the row before it */
};

struct setting {
    struct bh_setting_info info;
    enum kind kind;
    void *value;
    const char *choices;  /* CHOICE: the words in the order of their enum, between ", " */
    int64_t least;        /* the shortest duration that works, besides `off`; or the least count */
    const char *synonyms; /* CHOICE: other words for the first choices, in the same form */
};

static const struct setting table[] = {
    {{"BULKHEAD_TRANSPORT", "auto",
      "auto: shared memory within a node and UCX between nodes; ucx: UCX for all"},
     CHOICE,
     &bh_settings.transport,
     "auto, ucx"},
    {{"BULKHEAD_NET_DEVICE", "",
      "network device, such as eth0 or mlx5_0:1,mlx5_1:1; unset: the nearest that works"},
     TEXT,
     &bh_settings.net_device},
    {{"BULKHEAD_REACH", "job",
      "network: a job on one node can also connect to, or spawn on, other nodes"},
     CHOICE,
     &bh_settings.network_scope,
     "job, network"},
    {{"BULKHEAD_NETWORK_SCOPE", "job",
      "another name for BULKHEAD_REACH, which wins if both are set"},
     ALIAS},
    {{"BULKHEAD_WAIT", "auto",
      "how a blocked rank waits: spin, yield or sleep; auto spins if each rank has a core"},
     CHOICE,
     &bh_settings.wait,
     "auto, spin, yield, sleep"},
    {{"BULKHEAD_PROGRESS", "calls",
      "calls: messages move inside MPI calls; thread: also while the program computes"},
     CHOICE,
     &bh_settings.progress,
     "calls, thread"},
    {{"BULKHEAD_EAGER_BUDGET", "4M",
      "bytes that a rank may send to one peer ahead of its receives before it must wait"},
     SIZE,
     &bh_settings.credit_limit},
    {{"BULKHEAD_CREDIT_LIMIT", "4M",
      "another name for BULKHEAD_EAGER_BUDGET, which wins if both are set"},
     ALIAS},
    {{"BULKHEAD_SINGLE_COPY", "auto",
      "whether long messages, puts and gets go straight between two ranks' memory: always, off, "
      "or auto where that is faster"},
     CHOICE,
     &bh_settings.single_copy,
     "auto, always, off"},
    {{"BULKHEAD_ZERO_COPY", "auto",
      "whether long messages between nodes move by RDMA; auto: on RC; always: on DC and EFA too; "
      "off"},
     CHOICE,
     &bh_settings.zero_copy,
     "auto, always, off"},
    {{"BULKHEAD_TUNING", "",
      "a file of crossovers that `bulkhead tune` wrote; unset: they follow from the caches"},
     TEXT,
     &bh_settings.tuning},
    {{"BULKHEAD_FAILURE_TIMEOUT", "10s", "silence after which a rank is evicted, or off"},
     DURATION,
     &bh_settings.failure_timeout,
     .least = 10 * BH_MILLISECOND},
    {{"BULKHEAD_PARTITION", "majority",
      "when the network splits, majority: only the larger side goes on; continue: all do"},
     CHOICE,
     &bh_settings.partition,
     "majority, continue",
     .synonyms = "quorum"},
    {{"BULKHEAD_STARTUP_TIMEOUT", "120s", "how long MPI_Init waits for the other ranks, or off"},
     DURATION,
     &bh_settings.startup_timeout},
    {{"BULKHEAD_GPU", "auto",
      "auto: device memory moves by CUDA IPC within a node; staged: always through the host; "
      "off: all memory is host memory"},
     CHOICE,
     &bh_settings.gpu,
     "auto, staged, off"},
    {{"BULKHEAD_GPU_PIECE", "8M",
      "bytes of device memory that move at a time by CUDA IPC; an eighth of it through the host"},
     SIZE,
     &bh_settings.gpu_fragment},
    {{"BULKHEAD_GPU_FRAGMENT", "8M",
      "another name for BULKHEAD_GPU_PIECE, which wins if both are set"},
     ALIAS},
    {{"BULKHEAD_GPU_CACHE", "256M",
      "bytes of device scratch space that are kept for the next collective"},
     SIZE,
     &bh_settings.gpu_cache},
    {{"BULKHEAD_GPU_DIRECT", "auto",
      "whether device memory moves between nodes by GPUDirect RDMA, where it can; auto: if the "
      "rank picks its GPU before MPI_Init; on; off"},
     CHOICE,
     &bh_settings.gpu_direct,
     "auto, on, off"},
    {{"BULKHEAD_NCCL", "off",
      "on: long blocking collectives on device memory run on NCCL; the same at all ranks"},
     CHOICE,
     &bh_settings.nccl,
     "off, on"},
    {{"BULKHEAD_NCCL_THRESHOLD", "64K",
      "bytes of the shortest collective that runs on NCCL; the same at all ranks"},
     SIZE,
     &bh_settings.nccl_threshold},
    {{"BULKHEAD_GPU_HEALTH", "on", "whether each rank watches its GPUs through NVML"},
     CHOICE,
     &bh_settings.gpu_health,
     "off, on"},
    {{"BULKHEAD_CHECKPOINT_DIR", "",
      "directory, shared by all ranks, to which a team's checkpoints also go"},
     TEXT,
     &bh_settings.checkpoint_dir},
    {{"BULKHEAD_CHECKPOINT_INTERVAL", "auto",
      "least time between two checkpoints on disk; auto: from their cost and the failure rate"},
     DURATION_OR_AUTO,
     &bh_settings.checkpoint_interval},
    {{"BULKHEAD_CHECKPOINT_KEEP", "2", "how many checkpoints stay on disk"},
     COUNT,
     &bh_settings.checkpoint_keep,
     .least = 1},
    {{"BULKHEAD_CHECKPOINT_NAME", "",
      "tells the checkpoints from another program's; unset: the program's name"},
     TEXT,
     &bh_settings.checkpoint_name},
    {{"BULKHEAD_CHECKPOINT_ASYNC", "0",
      "1: bulkhead_save returns after a local copy, as bulkhead_save_async does"},
     CHOICE,
     &bh_settings.checkpoint_async,
     "0, 1"},
    {{"BULKHEAD_CHECKPOINT_PARITY", "0",
      "parity in place of copies: how many ranks of a group may fail at once"},
     COUNT,
     &bh_settings.checkpoint_parity},
    {{"BULKHEAD_CHECKPOINT_GROUP", "8", "how many ranks share their parity"},
     COUNT,
     &bh_settings.checkpoint_group,
     .least = 2},
    {{"BULKHEAD_END_TIME", "0",
      "when the allocation ends, in seconds since 1970; 0: as Slurm says, or never"},
     DURATION,
     &bh_settings.end_time},
    {{"BULKHEAD_STOP_MARGIN", "60s", "how long before that end a team has stopped"},
     DURATION,
     &bh_settings.stop_margin},
    {{"BULKHEAD_CRASH_LIMIT", "10",
      "crashes without a save in between after which a team stops respawning; 0: no limit"},
     COUNT,
     &bh_settings.crash_limit},
    {{"BULKHEAD_REGROW", "0",
      "1: a team spawns processes for the ranks and spares that it has lost"},
     CHOICE,
     &bh_settings.regrow,
     "0, 1"},
    {{"BULKHEAD_STATE_DIR", "",
      "directory for status sockets and job journals; unset: one that is private to the user"},
     TEXT,
     &bh_settings.state_dir},
    {{"BULKHEAD_RAS_ADDR", "", "host:port of a read-only TCP listener for status queries"},
     TEXT,
     &bh_settings.ras_addr},
    {{"BULKHEAD_INITIAL_ERRHANDLER", "mpi_errors_are_fatal",
      "the error handler at the start, where the launcher sets none"},
     CHOICE,
     &bh_settings.initial_errhandler,
     "mpi_errors_are_fatal, mpi_errors_abort, mpi_errors_return"},
    {{"BULKHEAD_CC", "", "the compiler that mpicc runs; unset: cc"}, TEXT, &bh_settings.cc},
    {{"BULKHEAD_CXX", "", "the compiler that mpicxx runs; unset: c++"}, TEXT, &bh_settings.cxx},
    {{"BULKHEAD_PRTERUN", "",
      "the prterun that `bulkhead run --host` uses; unset: the one in PATH"},
     TEXT,
     &bh_settings.prterun},
    {{"BULKHEAD_LAUNCHER", "", "set by `bulkhead run`: where ranks report how they ended"},
     TEXT,
     &bh_settings.launcher},
    {{"BULKHEAD_RANK", "", "set by `bulkhead run`: the rank in MPI_COMM_WORLD"}, UNPARSED},
    {{"BULKHEAD_SIZE", "", "set by `bulkhead run`: the size of MPI_COMM_WORLD"}, UNPARSED},
    {{"BULKHEAD_LOCAL_RANK", "", "set by `bulkhead run`: the rank's place on its host, from 0"},
     UNPARSED},
    {{"BULKHEAD_LOCAL_SIZE", "", "set by `bulkhead run`: the number of ranks on its host"},
     UNPARSED},
    {{"BULKHEAD_COMMAND", "", "set by `bulkhead run`: the rank's command line, as a JSON array"},
     UNPARSED},
    {{"BULKHEAD_RESTARTS", "",
      "set by `bulkhead run`: how often --max-restarts has started the job again"},
     UNPARSED},
    {{"BULKHEAD_APPNUM", "", "set by `bulkhead run`: MPI_APPNUM, on other hosts"}, UNPARSED},
    {{"BULKHEAD_UNIVERSE_SIZE", "", "set by `bulkhead run`: MPI_UNIVERSE_SIZE, on other hosts"},
     UNPARSED},
    {{"BULKHEAD_ROOT_JOB", "", "set by MPI_Comm_spawn: the id and start of the first job"},
     UNPARSED},
    {{"BULKHEAD_PARENT", "", "set by MPI_Comm_spawn: the port at which the parents wait"},
     TEXT,
     &bh_settings.parent},
    {{"BULKHEAD_REPLACEMENT", "0",
      "set by bulkhead_repair: 1 in a process that replaces a dead rank"},
     CHOICE,
     &bh_settings.replacement,
     "0, 1"},
    {{"BULKHEAD_VERBOSE", "0", "1: log start-up choices, connections and failure notices"},
     CHOICE,
     &bh_settings.verbose,
     "0, 1"},
    {{"BULKHEAD_LOG", "", "what to log by component, such as ucx:trace,agree:debug"},
     TEXT,
     &bh_settings.log},
};

struct unit {
    const char *suffix;
    int64_t factor;
};

/* Not strtod, which follows the application's locale and accepts "nan" and "0x10". */
static bool parse_quantity(const char *text, const struct unit *units, size_t unit_count,
                           int64_t *quantity)
{
    double number = 0, scale = 1;
    bool has_digit = false, in_fraction = false;

    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
            continue;
        }
        has_digit = true;
        number = number * 10 + (*text - '0');
        scale *= in_fraction ? 10 : 1;
    }
    for (size_t i = 0; has_digit && i < unit_count; i++) {
        double value = number * (double)units[i].factor / scale;

        if (strcasecmp(text, units[i].suffix) == 0 && value < 0x1p61) {
            *quantity = (int64_t)value;
            return true;
        }
    }
    return false;
}

bool bh_parse_duration(const char *text, int64_t *nanoseconds)
{
    static const struct unit units[] = {
        {"", BH_SECOND},       {"us", BH_MICROSECOND},  {"ms", BH_MILLISECOND}, {"s", BH_SECOND},
        {"m", 60 * BH_SECOND}, {"min", 60 * BH_SECOND}, {"h", 3600 * BH_SECOND}};

    return parse_quantity(strcasecmp(text, "off") == 0 ? "0" : text, units, BH_COUNT_OF(units),
                          nanoseconds);
}

bool bh_parse_size(const char *text, int64_t *bytes)
{
    static const struct unit units[] = {{"", 1},         {"K", 1 << 10}, {"KiB", 1 << 10},
                                        {"M", 1 << 20},  {"G", 1 << 30}, {"MiB", 1 << 20},
                                        {"GiB", 1 << 30}};

    return parse_quantity(text, units, BH_COUNT_OF(units), bytes);
}

static bool parse_choice(const char *text, const char *choices, int *choice)
{
    for (int index = 0; choices != NULL && *choices != '\0'; index++) {
        size_t length = strcspn(choices, ",");

        if (strlen(text) == length && strncasecmp(text, choices, length) == 0) {
            *choice = index;
            return true;
        }
        choices += length + strspn(choices + length, ", ");
    }
    return false;
}

static int parse_bounded_duration(const struct setting *setting, const char *name, const char *text)
{
    int64_t *duration = setting->value;

    if (!bh_parse_duration(text, duration))
        return bh_error(MPI_ERR_ARG, "%s=%s is not a duration; try 500ms, 10s or off", name, text);
    if (*duration != 0 && *duration < setting->least)
        return bh_error(MPI_ERR_ARG, "%s=%s is too short; the least is %dms", name, text,
                        (int)(setting->least / BH_MILLISECOND));
    return MPI_SUCCESS;
}

static int parse_count(const struct setting *setting, const char *name, const char *text)
{
    enum {
        MOST = 1000000
    };
    char *end;
    long count = strtol(text, &end, 10);

    if (*end != '\0' || count < setting->least || count > MOST)
        return bh_error(MPI_ERR_ARG, "%s=%s is not a number from %d to %d", name, text,
                        (int)setting->least, MOST);
    *(int *)setting->value = (int)count;
    return MPI_SUCCESS;
}

/* `name` is the spelling that the user set. */
static int parse(const struct setting *setting, const char *name, const char *text)
{
    switch (setting->kind) {
    case CHOICE:
        if (!parse_choice(text, setting->choices, setting->value) &&
            !parse_choice(text, setting->synonyms, setting->value))
            return bh_error(MPI_ERR_ARG, "%s=%s is not valid; choose one of: %s", name, text,
                            setting->choices);
        break;
    case COUNT:
        return parse_count(setting, name, text);
    case DURATION_OR_AUTO:
        *(int64_t *)setting->value = -1;
        return strcasecmp(text, "auto") == 0 ? MPI_SUCCESS
                                             : parse_bounded_duration(setting, name, text);
    case DURATION:
        return parse_bounded_duration(setting, name, text);
    case SIZE:
        if (!bh_parse_size(text, setting->value))
            return bh_error(MPI_ERR_ARG, "%s=%s is not a size; try 512K or 4M", name, text);
        break;
    case TEXT:
        /* A copy, because the application may change its environment. */
        free(*(char **)setting->value);
        *(char **)setting->value = *text == '\0' ? NULL : bh_strdup(text);
        break;
    case UNPARSED:
    case ALIAS:
        break;
    }
    return MPI_SUCCESS;
}

static int load_variable(const struct setting *setting, const char *name)
{
    const char *text = getenv(name);

    return text == NULL || *text == '\0' ? MPI_SUCCESS : parse(setting, name, text);
}

/* The row's own name comes last, and so wins. MPI_Comm_spawn overrides a setting by that name. */
static int load(const struct setting *setting)
{
    const struct setting *next = setting + 1;
    int error = parse(setting, setting->info.name, setting->info.default_value);

    if (error == MPI_SUCCESS && next < table + BH_COUNT_OF(table) && next->kind == ALIAS)
        error = load_variable(setting, next->info.name);
    return error != MPI_SUCCESS ? error : load_variable(setting, setting->info.name);
}

int bh_settings_load(void)
{
    int error = MPI_SUCCESS;

    for (size_t i = 0; i < BH_COUNT_OF(table) && error == MPI_SUCCESS; i++)
        error = load(&table[i]);
    return error != MPI_SUCCESS ? error : bh_trace_configure(bh_settings.log, bh_settings.verbose);
}

static bool is_setting(const char *name, size_t length)
{
    for (size_t i = 0; i < BH_COUNT_OF(table); i++)
        if (strlen(table[i].info.name) == length && strncmp(table[i].info.name, name, length) == 0)
            return true;
    return false;
}

void bh_settings_warn_unknown(void)
{
    static const char prefix[] = "BULKHEAD_";

    for (char **entry = environ; *entry != NULL; entry++) {
        size_t length = strcspn(*entry, "=");

        if (strncmp(*entry, prefix, sizeof prefix - 1) == 0 && !is_setting(*entry, length))
            bh_log("warning: %.*s is not a setting and is ignored; `bulkhead info` lists them",
                   (int)length, *entry);
    }
}

const struct bh_setting_info *bh_setting_at(size_t index)
{
    return index < BH_COUNT_OF(table) ? &table[index].info : NULL;
}

const char *bh_setting_text(size_t index)
{
    if (table[index].kind == ALIAS)
        return NULL;
    for (size_t i = index; i < BH_COUNT_OF(table) && (i == index || table[i].kind == ALIAS); i++) {
        const char *text = getenv(table[i].info.name);

        if (text != NULL && *text != '\0')
            return text;
    }
    return table[index].info.default_value;
}

int bh_setting_set(size_t index, const char *text)
{
    int error = parse(&table[index], table[index].info.name, text);

    if (error == MPI_SUCCESS)
        setenv(table[index].info.name, text, 1);
    return error;
}
