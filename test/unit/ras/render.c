/* What the three formats show, and that no snapshot, however mangled, upsets them. */
#include "ras/format/text_layout.h"
#include "test/unit/expect.h"
#include "test/unit/ras/fixture.h"

static const struct bh_ras_style terse = {0}, verbose = {.verbose = true};

static void shows_a_healthy_job(void)
{
    struct fixture fixture = fixture_make(16, 8);

    fixture.row_size = 4;
    EXPECT_TEXT(fixture_render(&fixture, terse),
                "Bulkhead 1, UCX 2, PMIx 3, CUDA not in use\n"
                "Job 00000abc (fixture), up for 0.0 ms: healthy\n\n"
                "Job summary\n"
                "  Nodes  Processes per node  GPUs per process  Processes  GPUs\n"
                "      2                   8                 0         16     0\n\n"
                "Communicators (collected in 0.0 ms)\n"
                "  Group  Comms  Nodes  Ranks/node  Ranks/comm   Ranks  Status    Errors\n"
                "      0      1      2           8          16      16  RUNNING   OK\n"
                "      1      4      1           4           4      16  RUNNING   OK\n");
    EXPECT_IN(fixture_render(&fixture, (struct bh_ras_style){.color = true}), "\033[1;32mhealthy");
    fixture_free(&fixture);
}

static void shows_what_is_uneven(void)
{
    struct fixture fixture = fixture_make(18, 4);

    for (int rank = 0; rank < 17; rank++)
        fixture.ranks[rank].answer.gpu = (struct bh_gpu_status){1, 0, rank % 2, 12040};
    fixture_barrier_without(&fixture, (const int[]){4, 5, -1});
    fixture_render(&fixture, terse);
    EXPECT_IN(fixture.text, "CUDA 12.4\n");
    EXPECT_IN(fixture.text, "      5              uneven            uneven         18     9\n"
                            "  Processes per node: 4 (4 nodes), 2 (1 node)\n"
                            "    node4 runs 2 processes: pid 1016, 1017\n"
                            "  GPUs per process: 1 (17 processes), 0 (1 process)\n"
                            "    rank 17 (pid 1017 on node4) uses 0 GPUs\n");
    EXPECT_IN(fixture.text,
              "      0      1      5         2-4          18      18  RUNNING   MISMATCH");
    EXPECT_IN(fixture.text, "    rank 4 (pid 1004 on node1, GPU 0): not blocked in MPI\n"
                            "    rank 5 (pid 1005 on node1, GPU 0, NVML 1): not blocked in MPI\n");
    EXPECT_IN(fixture.text, "in calls of MPI_Barrier\n    1 call: 16 ranks (0-3, 6-17)\n"
                            "    0 calls: ranks 4-5\n");
    fixture_free(&fixture);
}

static void lists_only_outliers(void)
{
    struct fixture fixture = fixture_make(8, 8);

    EXPECT(bh_ras_are_outliers(1, 1, false) && bh_ras_are_outliers(10, 40, false));
    EXPECT(!bh_ras_are_outliers(10, 39, false) && !bh_ras_are_outliers(11, 1000, false));
    EXPECT(bh_ras_are_outliers(499, 1000, true) && !bh_ras_are_outliers(500, 1000, true));
    for (int rank = 2; rank < 8; rank++)
        fixture.ranks[rank].state = BH_RAS_DEAD;
    fixture_render(&fixture, terse);
    EXPECT_IN(fixture.text, "DEAD: 6 ranks (2-7), of which 0 handled\n");
    EXPECT_NOT_IN(fixture.text, "pid 1007");
    fixture_render(&fixture, verbose);
    EXPECT_IN(fixture.text,
              "rank 7 (pid 1007 on node0): ended without MPI_Finalize; noticed at "
              "1970-01-01T00:00:00.000Z because the kernel released its mutex; not handled\n");
    fixture_free(&fixture);
}

static void fits_a_screen(void)
{
    struct fixture fixture = fixture_make_faulty(10000);

    EXPECT_TEXT(fixture_classify(&fixture).text, "dead 40; unresponsive 64 65 66 67 68 69 70 71; "
                                                 "deadlock 500 501 502; straggler 17 9999");
    EXPECT(count_lines(fixture_render(&fixture, terse)) <= 50);
    fixture_free(&fixture);
}

static void keeps_names_as_text(void)
{
    struct fixture fixture = fixture_make(2, 1);
    const char *name;
    json_t *report;

    fixture.name = "a\"b\\c\n\033[2J\xc2\x9b\xff%s\xc3\xa9";
    fixture.host = "h\033\"";
    fixture_barrier_without(&fixture, (const int[]){1, -1});
    fixture_render(&fixture, verbose);
    EXPECT_IN(fixture.text, "\"a\"b\\c\\x0a\\x1b[2J\\xc2\\x9b\xef\xbf\xbd%s\xc3\xa9\"");
    EXPECT_NOT_IN(fixture.text, "\033");
    report = json_loads(fixture_render(&fixture, (struct bh_ras_style){BH_RAS_JSON}), 0, NULL);
    EXPECT(json_unpack(report, "{s[{ss}]}", "communicators", "name", &name) == 0);
    EXPECT_TEXT(name, "a\"b\\c\n\033[2J\xc2\x9b\xef\xbf\xbd%s\xc3\xa9");
    json_decref(report);
    fixture_render(&fixture, (struct bh_ras_style){BH_RAS_PROMETHEUS});
    EXPECT_IN(fixture.text, "name=\"a\\\"b\\\\c\\\\x0a\\\\x1b[2J");
    EXPECT_IN(fixture.text, "bulkhead_rank_blamed{job_id=\"00000abc\",rank=\"1\","
                            "host=\"h\\\\x1b\\\"1\",kind=\"straggler\"} 1\n");
    fixture_free(&fixture);
}

static bool renders(const void *wire, size_t size, FILE *sink)
{
    struct bh_ras_snapshot *snapshot = bh_ras_snapshot_decode(wire, size);
    struct bh_ras_report *report;

    if (snapshot == NULL)
        return false;
    report = bh_ras_classify(snapshot, BH_RAS_STALLED_AFTER);
    for (int format = 0; format < BH_RAS_FORMATS; format++)
        bh_ras_render(sink, report, (struct bh_ras_style){format, true});
    bh_ras_report_free(report);
    bh_ras_snapshot_free(snapshot);
    return true;
}

static void survives_mangling(uint64_t rounds)
{
    struct fixture fixture = fixture_make(5, 2);
    FILE *sink = fopen("/dev/null", "w");
    uint64_t accepted = 0;

    fixture.row_size = 2;
    fixture_barrier_without(&fixture, (const int[]){0, 1, 2, -1});
    fixture_wait(&fixture, 0, BH_RAS_RECEIVE, FIXTURE_ANY, 3);
    fixture_wait(&fixture, 1, BH_RAS_AGREEMENT, FIXTURE_ANY, 3);
    fixture.ranks[2].error = "lost";
    fixture_encode(&fixture);
    for (size_t size = 0; size < fixture.wire_size; size++)
        EXPECT(!renders(fixture.wire, size, sink));
    for (uint64_t round = 0; round < rounds; round++) {
        uint8_t *copy = bh_memdup(fixture.wire, fixture.wire_size);

        for (uint64_t change = 0; change <= round % 4; change++) {
            uint64_t random = bh_hash(change, &round, sizeof round);

            copy[(random >> 16) % fixture.wire_size] =
                (uint8_t)(random & 256 ? random : random % 4);
        }
        accepted += renders(copy, fixture.wire_size, sink);
        free(copy);
    }
    EXPECT(accepted > 0 && accepted < rounds);
    fclose(sink);
    fixture_free(&fixture);
}

/* The argument, if any, is the number of mangled snapshots. */
int main(int argc, char **argv)
{
    shows_a_healthy_job();
    shows_what_is_uneven();
    lists_only_outliers();
    fits_a_screen();
    keeps_names_as_text();
    survives_mangling(argc > 1 ? strtoull(argv[1], NULL, 10) : 1000);
    return 0;
}
