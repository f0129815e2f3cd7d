/* The repair of a path, with both ends in one process: their messages cross at random, and time is
 * made up. */
#include "runtime/transport/ucx/path.h"

#include "test/unit/expect.h"

enum {
    MAX_LETTERS = 64,
    STEPS = 100000
};

struct end {
    struct bh_path path;
    struct {
        enum bh_path_message_kind kind;
        uint32_t generation;
    } inbox[MAX_LETTERS];
    unsigned written, read;
    int64_t connected; /* the generation of its endpoint */
};

static struct end ends[2];
static int64_t now;

static void post(int to, enum bh_path_message_kind kind, uint32_t generation)
{
    struct end *end = &ends[to];

    EXPECT(end->written - end->read < MAX_LETTERS);
    end->inbox[end->written % MAX_LETTERS].kind = kind;
    end->inbox[end->written++ % MAX_LETTERS].generation = generation;
}

static void act(int self, unsigned actions)
{
    uint32_t generation = ends[self].path.generation;

    if (actions & BH_PATH_SEND_OFFER)
        post(!self, BH_PATH_OFFER, generation);
    if (actions & BH_PATH_SEND_QUERY)
        post(!self, BH_PATH_QUERY, generation);
    if (actions & BH_PATH_SEND_ANSWER)
        post(!self, BH_PATH_ANSWER, generation);
    if (actions & BH_PATH_CONNECT)
        ends[self].connected = generation;
}

/* `works` has a bit for the primary path and one for the fallback. */
static void poll_end(int self, unsigned works)
{
    struct end *end = &ends[self];

    if (end->path.state == BH_PATH_TRYING && (works >> bh_path_is_fallback(&end->path) & 1) &&
        end->connected == ends[!self].connected)
        bh_path_on_proof(&end->path);
    if (end->read < end->written) {
        unsigned at = end->read++ % MAX_LETTERS;

        act(self,
            bh_path_on_message(&end->path, end->inbox[at].kind, end->inbox[at].generation, now));
    }
    act(self, bh_path_tick(&end->path, now));
}

static void start(int64_t patience)
{
    for (int i = 0; i < 2; i++) {
        ends[i] = (struct end){{.patience = patience}};
        bh_path_try(&ends[i].path, now);
    }
}

static bool both_work(void)
{
    return ends[0].path.state == BH_PATH_WORKING && ends[1].path.state == BH_PATH_WORKING &&
           ends[0].path.generation == ends[1].path.generation;
}

static bool either_is_lost(void)
{
    return ends[0].path.state == BH_PATH_LOST || ends[1].path.state == BH_PATH_LOST;
}

static void run(unsigned works, unsigned *seed)
{
    for (int step = 0; step < STEPS && !both_work() && !either_is_lost(); step++) {
        now += rand_r(seed) % 20 * BH_MILLISECOND;
        poll_end(rand_r(seed) % 2, works);
    }
}

static void it_finds_the_path_that_works(unsigned seed)
{
    start(0);
    run(2, &seed);
    EXPECT(both_work() && bh_path_is_fallback(&ends[0].path));
    for (unsigned round = 0; round < 20; round++) {
        unsigned works = 1 + (unsigned)rand_r(&seed) % 3, noticed = 1 + (unsigned)rand_r(&seed) % 3;
        bool was_fallback = bh_path_is_fallback(&ends[0].path);

        for (int i = 0; i < 2; i++)
            if (noticed >> i & 1)
                act(i, bh_path_on_error(&ends[i].path, now));
        run(works, &seed);
        EXPECT(both_work());
        EXPECT(bh_path_is_fallback(&ends[0].path) == (works == 3 ? was_fallback : works == 2));
    }
}

static void it_gives_up_only_after_its_patience(unsigned seed)
{
    int64_t began = now;

    start(60 * BH_SECOND);
    run(0, &seed);
    EXPECT(either_is_lost() && now - began > 60 * BH_SECOND);
    start(-1);
    run(0, &seed);
    EXPECT(!either_is_lost() && ends[0].path.generation > BH_PATH_TRIES);
}

static void a_peer_that_computes_fails_no_path(void)
{
    start(0);
    for (int hour = 0; hour < 1000; hour++) {
        now += 3600 * BH_SECOND;
        poll_end(0, 0);
    }
    EXPECT(ends[0].path.state == BH_PATH_TRYING && ends[1].written == 1);
}

static void a_peer_that_has_left_is_not_awaited_for_ever(void)
{
    start(-1);
    bh_path_on_error(&ends[0].path, now);
    EXPECT(bh_path_tick(&ends[0].path, now += BH_SECOND) == BH_PATH_SEND_OFFER);
    EXPECT(bh_path_tick(&ends[0].path, now += 3600 * BH_SECOND) == 0);
    bh_path_on_message(&ends[0].path, BH_PATH_FINALIZING, ends[0].path.generation, now);
    EXPECT(bh_path_tick(&ends[0].path, now += 60 * BH_SECOND) == BH_PATH_GIVE_UP);
}

int main(void)
{
    now = BH_SECOND;
    for (unsigned seed = 0; seed < 30; seed++) {
        it_finds_the_path_that_works(seed);
        it_gives_up_only_after_its_patience(seed);
    }
    a_peer_that_computes_fails_no_path();
    a_peer_that_has_left_is_not_awaited_for_ever();
    return 0;
}
