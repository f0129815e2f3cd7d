/* Parsing of settings, escaping of text, and that the manual lists every setting. */
#include "runtime/util/settings.h"
#include "runtime/util/log.h"
#include "test/unit/expect.h"

#include <mpi.h>

static int64_t duration(const char *text)
{
    int64_t value;

    return bh_parse_duration(text, &value) ? value : -1;
}

static void durations(void)
{
    static const char *const bad[] = {"",   "fast",  "-1s",  "1e3", "0x10",         "nan",
                                      "ms", "1.2.3", "1 ms", ".",   "99999999999h", "1ss"};

    EXPECT(duration("500ms") == 500 * BH_MILLISECOND);
    EXPECT(duration("1.5S") == 1500 * BH_MILLISECOND);
    EXPECT(duration(".25") == 250 * BH_MILLISECOND);
    EXPECT(duration("2m") == 120 * BH_SECOND);
    EXPECT(duration("off") == 0);
    for (size_t i = 0; i < BH_COUNT_OF(bad); i++)
        EXPECT(duration(bad[i]) == -1);
}

static void rejected(const char *name, const char *value, const char *advice)
{
    setenv(name, value, 1);
    EXPECT(bh_settings_load() == MPI_ERR_ARG);
    EXPECT_IN(bh_error_explanation(MPI_ERR_ARG), name);
    expect(strstr(bh_error_explanation(MPI_ERR_ARG), advice) != NULL, advice, name, __FILE__,
           __LINE__);
    unsetenv(name);
}

static void environment(void)
{
    clearenv();
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    EXPECT(bh_settings.failure_timeout == 10 * BH_SECOND && bh_settings.net_device == NULL);
    setenv("BULKHEAD_TRANSPORT", "UCX", 1);
    setenv("BULKHEAD_EAGER_BUDGET", "1.5K", 1);
    setenv("BULKHEAD_WAIT", "", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    EXPECT(bh_settings.transport == BH_TRANSPORT_UCX && bh_settings.credit_limit == 1536);
    EXPECT(bh_settings.wait == BH_WAIT_AUTO);
    rejected("BULKHEAD_TRANSPORT", "uc", "auto, ucx");
    rejected("BULKHEAD_FAILURE_TIMEOUT", "fast", "try 500ms");
    rejected("BULKHEAD_FAILURE_TIMEOUT", "1ms", "the least is 10ms");
    rejected("BULKHEAD_EAGER_BUDGET", "lots", "try 512K");
}

static void aliases(void)
{
    clearenv();
    setenv("BULKHEAD_CREDIT_LIMIT", "2K", 1);
    setenv("BULKHEAD_GPU_FRAGMENT", "1M", 1);
    setenv("BULKHEAD_NETWORK_SCOPE", "network", 1);
    setenv("BULKHEAD_EAGER_BUDGET", "", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    EXPECT(bh_settings.credit_limit == 2048 && bh_settings.gpu_fragment == 1 << 20);
    EXPECT(bh_settings.network_scope == BH_NETWORK_SCOPE_NETWORK);

    setenv("BULKHEAD_EAGER_BUDGET", "3K", 1);
    setenv("BULKHEAD_GPU_PIECE", "2M", 1);
    setenv("BULKHEAD_REACH", "job", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS);
    EXPECT(bh_settings.credit_limit == 3072 && bh_settings.gpu_fragment == 2 << 20);
    EXPECT(bh_settings.network_scope == BH_NETWORK_SCOPE_JOB);

    /* Also the value that would lose is checked. */
    rejected("BULKHEAD_CREDIT_LIMIT", "lots", "try 512K");
    rejected("BULKHEAD_GPU_PIECE", "lots", "try 512K");
    rejected("BULKHEAD_GPU_FRAGMENT", "lots", "try 512K");
    rejected("BULKHEAD_NETWORK_SCOPE", "far", "job, network");

    setenv("BULKHEAD_PARTITION", "continue", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS && bh_settings.partition == BH_PARTITION_CONTINUE);
    setenv("BULKHEAD_PARTITION", "Quorum", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS && bh_settings.partition == BH_PARTITION_QUORUM);
    setenv("BULKHEAD_PARTITION", "majority", 1);
    EXPECT(bh_settings_load() == MPI_SUCCESS && bh_settings.partition == BH_PARTITION_QUORUM);
    rejected("BULKHEAD_PARTITION", "quo", "majority, continue");
}

static void escaping(void)
{
    char out[32], cut[6];

    bh_escape(out, sizeof out, "a\033[2J\n\xc2\x9b\xc3\xa9");
    EXPECT_TEXT(out, "a\\x1b[2J\\x0a\\xc2\\x9b\xc3\xa9");
    bh_escape(cut, sizeof cut, "ab\ncd");
    EXPECT_TEXT(cut, "ab");
}

static void manual(const char *path)
{
    static char text[16384];
    const struct bh_setting_info *setting;
    FILE *file = fopen(path, "r");

    EXPECT(file != NULL && fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
    for (size_t i = 0; (setting = bh_setting_at(i)) != NULL; i++) {
        char row[128];

        snprintf(row, sizeof row, "| `%s` | %s%s", setting->name,
                 setting->default_value[0] == '\0' ? "unset" : "`", setting->default_value);
        expect(strstr(text, row) != NULL, row, path, __FILE__, __LINE__);
    }
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    durations();
    environment();
    aliases();
    escaping();
    manual(argv[1]);
    return 0;
}
