/* Benchmark: how long a large synthetic snapshot takes from its wire form to the text report. */
#include "test/unit/expect.h"
#include "test/unit/ras/fixture.h"

enum {
    RANKS = 100000,
    RUNS = 5
};

static void measure(const char *name, struct fixture fixture)
{
    int64_t slowest = 0, fastest = INT64_MAX;
    int lines = 0;

    fixture_encode(&fixture);
    for (int run = 0; run < RUNS; run++) {
        int64_t began = bh_now();
        struct bh_ras_snapshot *snapshot = bh_ras_snapshot_decode(fixture.wire, fixture.wire_size);
        struct bh_ras_report *report = bh_ras_classify(snapshot, BH_RAS_STALLED_AFTER);
        char *text;
        size_t size;
        FILE *out = open_memstream(&text, &size);

        bh_ras_render(out, report, (struct bh_ras_style){0});
        fclose(out);
        slowest = BH_MAX(slowest, bh_now() - began);
        fastest = BH_MIN(fastest, bh_now() - began);
        lines = count_lines(text);
        free(text);
        bh_ras_report_free(report);
        bh_ras_snapshot_free(snapshot);
    }
    printf("%d ranks, %s: %s to %s, %d lines\n", RANKS, name, bh_ras_duration(fastest).text,
           bh_ras_duration(slowest).text, lines);
    fixture_free(&fixture);
}

int main(void)
{
    struct fixture pairs = fixture_make(RANKS, 8), slow = fixture_make(RANKS, 8);

    for (int rank = 0; rank < RANKS; rank++) {
        uint16_t share = rank % 1000 == 7 ? 0 : BH_RAS_WHOLE / 2;

        fixture_wait(&pairs, rank, BH_RAS_SEND, rank ^ 1, 3);
        slow.ranks[rank].activity = (struct bh_ras_activity){
            .awaited = {{BH_RAS_ANYONE, slow.ranks[rank].world.context, share}},
            .waiting = {share, share, share},
            .is_steady = true};
    }
    measure("healthy", fixture_make(RANKS, 8));
    measure("dead, silent, deadlocked and late ones among them", fixture_make_faulty(RANKS));
    measure("deadlocked in pairs", pairs);
    measure("100 slow ones among them", slow);
    return 0;
}
