/* What keeps a checkpoint: renewal, shared data, parity, asynchronous saves, and the disk. */
#include "fixture.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MODEL = 9,
    MODEL_BYTES = (4 << 20) + 3
};

static char directory[4096];

static void repair_renews_copies(void)
{
    start((struct bulkhead_options){0});
    save_generation(1);
    /* Neighbors, with no restore in between. */
    lose(1 << 0);
    CHECK_OK(bulkhead_repair(team));
    lose(1 << 1);
    CHECK_OK(bulkhead_repair(team));
    CHECK_OK(bulkhead_fetch(team, 0, PRIVATE, own, BYTES));
    CHECK_PATTERN(own, BYTES, 100);
    CHECK_OK(bulkhead_finish(&team));
}

static void shared_model_is_divided(void)
{
    unsigned char *model = test_alloc_pattern(MODEL_BYTES, 4);
    size_t size;

    start((struct bulkhead_options){0});
    CHECK_OK(bulkhead_protect_slice(team, MODEL, model, MODEL_BYTES, 0));
    save_generation(1);
    lose(1 << 2);
    CHECK_OK(bulkhead_repair(team));
    memset(model, 0, MODEL_BYTES);
    restore_generation(1);
    CHECK_PATTERN(model, MODEL_BYTES, 4);
    /* Each rank still counts as having saved the whole. */
    memset(model, 0, MODEL_BYTES);
    CHECK_OK(bulkhead_saved_size(team, 2, MODEL, &size));
    CHECK_OK(bulkhead_fetch(team, 2, MODEL, model, size));
    CHECK_PATTERN(model, MODEL_BYTES, 4);
    CHECK_OK(bulkhead_finish(&team));
    free(model);
}

static void parity_rebuilds_two(void)
{
    start((struct bulkhead_options){BULKHEAD_SPARES, BULKHEAD_SHRINK, 1, .parity = 2});
    if (!team->is_new) {
        save_generation(1);
        save_generation(2);
        lose(1 << 1 | 1 << 2);
        CHECK_OK(bulkhead_repair(team));
    }
    restore_generation(2);
    /* Until the next save the group has whole copies. */
    lose(1 << 0 | 1 << 1);
    CHECK_OK(bulkhead_repair(team));
    for (int origin = 0; origin < 5; origin++) {
        CHECK_OK(bulkhead_fetch(team, origin, PRIVATE, own, BYTES));
        CHECK_PATTERN(own, BYTES, 200 + origin);
    }
    CHECK_OK(bulkhead_finish(&team));
}

static void parity_has_its_limit(void)
{
    start((struct bulkhead_options){.parity = 1});
    save_generation(1);
    lose(1 << 0 | 1 << 2);
    CHECK_OK(bulkhead_repair(team));
    restore_generation(1);
    CHECK_CLASS(bulkhead_fetch(team, 0, PRIVATE, own, BYTES), BULKHEAD_ERR_DATA_LOST);
    CHECK_OK(bulkhead_finish(&team));
}

static void save_async(int generation)
{
    test_fill(own, BYTES, 100 * generation + team->origin);
    CHECK_OK(bulkhead_save_async(team));
    memset(own, 0, BYTES);
}

static void asynchronous_saves(void)
{
    int found, generation;

    start((struct bulkhead_options){0});
    save_async(1);
    restore_generation(1);
    save_async(2);
    save_async(3);
    lose(1 << 1);
    CHECK_OK(bulkhead_repair(team));
    /* The last may not have arrived; all ranks get the same one. */
    CHECK_OK(bulkhead_restore(team, &found));
    for (generation = 2;; generation++) {
        unsigned char *expected = test_alloc_pattern(BYTES, 100 * generation + team->origin);
        bool is_equal = memcmp(own, expected, BYTES) == 0;

        free(expected);
        if (is_equal)
            break;
        CHECK(generation < 3);
    }
    CHECK_OK(bulkhead_fetch(team, 1, PRIVATE, own, BYTES));
    CHECK_PATTERN(own, BYTES, 100 * generation + 1);
    CHECK_OK(MPI_Allreduce(&generation, &found, 1, MPI_INT, MPI_MAX, team->comm));
    CHECK_EQ(found, generation);
    save_async(4);
    CHECK_OK(bulkhead_finish(&team));
}

static void start_on_disk(struct bulkhead_options options)
{
    snprintf(directory, sizeof directory, "%s/checkpoints", getenv("TMPDIR"));
    options.checkpoint_dir = directory;
    options.checkpoint_interval = 3600;
    start(options);
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

static void finish_on_disk(void)
{
    bool is_first = team->rank == 0;

    CHECK_OK(bulkhead_finish(&team));
    MPIX_Comm_agree(test_comm, &(int){1});
    if (is_first)
        CHECK(nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

static void await_commit(void)
{
    char path[sizeof directory + 32];

    snprintf(path, sizeof path, "%s/checkpoint-000001", directory);
    while (access(path, F_OK) != 0)
        test_sleep(0.001);
}

static void loss_falls_back_to_disk(void)
{
    int found;

    start_on_disk((struct bulkhead_options){BULKHEAD_SPARES, .spares = 2});
    if (!team->is_new) {
        save_generation(1);
        await_commit(); /* which needs no further call */
        save_generation(2);
        lose(1 << 0 | 1 << 1);
        CHECK_OK(bulkhead_repair(team));
    }
    restore_generation(1);
    CHECK_OK(bulkhead_forget(team));
    CHECK_OK(bulkhead_restore(team, &found));
    CHECK(!found);
    finish_on_disk();
}

static void bad_options(void)
{
    const struct bulkhead_options bad[] = {
        {.parity = -1}, {.parity = 3, .group = 3}, {.group = 256}, {.checkpoint_interval = -1}};
    char text[MPI_MAX_ERROR_STRING];
    int length;

    for (size_t i = 0; i < TEST_COUNT_OF(bad); i++)
        CHECK_CLASS(bulkhead_start(test_comm, &bad[i], &team), MPI_ERR_ARG);
    CHECK_CLASS(bulkhead_start(test_comm,
                               &(struct bulkhead_options){.checkpoint_dir = "/dev/null/x"}, &team),
                MPI_ERR_IO);
    CHECK_OK(MPI_Error_string(MPI_ERR_IO, text, &length));
    CHECK(team == NULL && strstr(text, "/dev/null/x: Not a directory") != NULL);
}

/* Last, since the signal stays with its process. */
static void all_stop_at_one_step(void)
{
    int stop;

    start_on_disk((struct bulkhead_options){0});
    save_generation(1);
    CHECK_OK(bulkhead_should_stop(team, &stop));
    CHECK(!stop);
    if (team->rank == 1)
        raise(SIGTERM);
    CHECK_OK(bulkhead_should_stop(team, &stop));
    CHECK(stop);
    save_generation(2);
    /* On disk already, although the interval has not passed. */
    lose(1 << 0 | 1 << 1);
    CHECK_OK(bulkhead_repair(team));
    CHECK_OK(bulkhead_should_stop(team, &stop));
    CHECK(stop);
    restore_generation(2);
    CHECK_OK(bulkhead_fetch(team, 0, PRIVATE, own, BYTES));
    CHECK_PATTERN(own, BYTES, 200);
    finish_on_disk();
}

static const struct test_case cases[] = {TEST_CASE_ON(2, bad_options),
                                         TEST_CASE_ON(6, parity_rebuilds_two),
                                         TEST_CASE_ON(5, loss_falls_back_to_disk),
                                         TEST_CASE_ON(4, shared_model_is_divided),
                                         TEST_CASE_ON(4, parity_has_its_limit),
                                         TEST_CASE_ON(3, repair_renews_copies),
                                         TEST_CASE_ON(3, asynchronous_saves),
                                         TEST_CASE_ON(3, all_stop_at_one_step)};
TEST_MAIN_POOL(cases)
