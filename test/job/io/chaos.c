/* io-chaos kills|freezes SEED: random accesses to one file, while victims fail at arbitrary
 * instructions. After each error the survivors revoke, close, shrink and open the file again.
 *
 * Step s fills region s % REGIONS with words that depend on the step and the offset. A step is
 * *stored* once all survivors have written and synced it; until its region is written again, every
 * word of it must be in the file. */
#include "fixture.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    REGIONS = 3,
    WORDS = 4 * 3 * 5 * 7 * 8 * 4, /* of a region: whole blocks for up to 8 ranks */
    MAX_RANKS = 8,
    STEPS_AFTER_DEATHS = 3
};

enum form {
    COLLECTIVE,
    NONBLOCKING,
    SPLIT,
    INDEPENDENT,
    ATOMIC,
    ORDERED,
    FORMS
};

static struct {
    uint64_t seed;
    int stored[REGIONS]; /* the step, or 0 */
    uint64_t words[WORDS];
    MPI_File file;
} state;

static uint64_t word_at(int step, int index)
{
    return test_random(&(uint64_t){state.seed << 40 ^ (uint64_t)step << 20 ^ (uint64_t)index});
}

/* The index in the region of this rank's word `i`. */
static int index_of(int i, int block)
{
    return (i / block * test_size + test_rank) * block + i % block;
}

static int set_view(int step, int block, bool is_ordered)
{
    MPI_Datatype tile;
    int error;

    CHECK_OK(MPI_Type_create_subarray(1, &(int){is_ordered ? block : block * test_size}, &block,
                                      &(int){is_ordered ? 0 : block * test_rank}, MPI_ORDER_C,
                                      MPI_UINT64_T, &tile));
    error = MPI_File_set_view(state.file, step % REGIONS * (MPI_Offset)sizeof state.words,
                              MPI_UINT64_T, fixture_commit(tile), "native", MPI_INFO_NULL);
    CHECK_OK(MPI_Type_free(&tile));
    return error;
}

static int write_words(enum form form, int count)
{
    MPI_Request request;

    switch (form) {
    case NONBLOCKING:
        CHECK_OK(MPI_File_iwrite_all(state.file, state.words, count, MPI_UINT64_T, &request));
        return MPI_Wait(&request, MPI_STATUS_IGNORE);
    case SPLIT:
        CHECK_OK(MPI_File_write_all_begin(state.file, state.words, count, MPI_UINT64_T));
        return MPI_File_write_all_end(state.file, state.words, MPI_STATUS_IGNORE);
    case INDEPENDENT:
        return MPI_File_write(state.file, state.words, count, MPI_UINT64_T, MPI_STATUS_IGNORE);
    case ORDERED:
        return MPI_File_write_ordered(state.file, state.words, count, MPI_UINT64_T,
                                      MPI_STATUS_IGNORE);
    default:
        return MPI_File_write_all(state.file, state.words, count, MPI_UINT64_T, MPI_STATUS_IGNORE);
    }
}

/* A write that reports success must be in the file, whoever has died since. */
static void check_own_words(int step, int block, int count)
{
    size_t size;
    uint64_t *all = (void *)fixture_read("chaos", &size),
             *region = all + step % REGIONS * (size_t)WORDS;

    for (int i = 0; i < count; i++)
        if (region + index_of(i, block) >= all + size / sizeof *all ||
            region[index_of(i, block)] != state.words[i])
            FAIL("word %d was reported written, but is not", index_of(i, block));
    free(all);
}

static int write_step(int step, uint64_t *random)
{
    enum form form = test_random(random) % FORMS;
    int count = WORDS / test_size, block = form == ORDERED ? count : 1 << test_random(random) % 5;
    int error = set_view(step, block, form == ORDERED);

    for (int i = 0; i < count; i++)
        state.words[i] = word_at(step, index_of(i, block));
    if (error == MPI_SUCCESS)
        error = MPI_File_set_atomicity(state.file, form == ATOMIC);
    if (error == MPI_SUCCESS)
        error = write_words(form, count);
    if (error != MPI_SUCCESS)
        return error;
    check_own_words(step, block, count);
    error = MPI_File_get_position_shared(state.file, &(MPI_Offset){0});
    return error == MPI_SUCCESS ? MPI_File_sync(state.file) : error;
}

static int read_step(int step, uint64_t *random)
{
    int count = WORDS / test_size, block = 1 << test_random(random) % 5;
    int error = set_view(step, block, false);
    MPI_Status status;

    if (error == MPI_SUCCESS)
        error = MPI_File_read_all(state.file, state.words, count, MPI_UINT64_T, &status);
    if (error != MPI_SUCCESS)
        return error;
    CHECK_EQ(fixture_count(&status, MPI_UINT64_T), count);
    for (int i = 0; i < count; i++)
        if (state.words[i] != word_at(step, index_of(i, block)))
            FAIL("word %d of the stored step %d is wrong", index_of(i, block), step);
    return MPI_SUCCESS;
}

static int open_file(uint64_t *random)
{
    char size[16], aggregators[16];
    MPI_Info info;
    int error;

    snprintf(size, sizeof size, "%d", 4096 << test_random(random) % 6);
    snprintf(aggregators, sizeof aggregators, "%d", 1 + (int)(test_random(random) % 4));
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "cb_buffer_size", size));
    CHECK_OK(MPI_Info_set(info, "cb_nodes", aggregators));
    error = MPI_File_open(test_comm, fixture_path("chaos"), MPI_MODE_RDWR | MPI_MODE_CREATE, info,
                          &state.file);
    CHECK_OK(MPI_Info_free(&info));
    return error;
}

static int run_step(int step)
{
    uint64_t random = word_at(step, -1);
    int error = state.file == MPI_FILE_NULL ? open_file(&random) : MPI_SUCCESS;

    state.stored[step % REGIONS] = 0;
    if (error == MPI_SUCCESS)
        error = write_step(step, &random);
    for (int i = 0; i < REGIONS && error == MPI_SUCCESS; i++)
        if (state.stored[i] != 0)
            error = read_step(state.stored[i], &random);
    if (error == MPI_SUCCESS && test_random(&random) % 4 == 0)
        error = MPI_File_close(&state.file);
    return error;
}

static void recover(void)
{
    MPI_Comm old = test_comm, shrunk;

    if (state.file != MPI_FILE_NULL) {
        CHECK_OK(MPIX_File_revoke(state.file));
        CHECK_CLASS(MPI_File_close(&state.file), MPIX_ERR_REVOKED);
    }
    CHECK_OK(MPIX_Comm_shrink(old, &shrunk));
    test_use_comm(shrunk);
    if (old != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&old));
}

/* Returns how many ranks survive. */
static int choose_victims(int signal)
{
    uint64_t random = word_at(0, 0);
    int victims = 1 + (int)(test_random(&random) % (uint64_t)((test_size - 1) / 2));
    int first = (int)(test_random(&random) % (uint64_t)test_size);

    random += (uint64_t)test_rank;
    if ((test_rank + test_size - first) % test_size < victims)
        test_signal_after(signal, 1e-6 * (double)(1 + test_random(&random) % 60000));
    return test_size - victims;
}

int main(int argc, char **argv)
{
    int survivors;

    test_init(&argc, &argv);
    CHECK(argc == 3 && test_size >= 3 && test_size <= MAX_RANKS);
    state.seed = strtoull(argv[2], NULL, 10);
    state.file = MPI_FILE_NULL;
    fixture_share_directory();
    /* So that nobody is still in that broadcast at the first death. */
    CHECK_CLASS_EITHER(MPIX_Comm_agree(test_comm, &(int){1}), MPI_SUCCESS, MPIX_ERR_PROC_FAILED);
    survivors = choose_victims(strcmp(argv[1], "freezes") == 0 ? SIGSTOP : SIGKILL);
    for (int step = 1, left = STEPS_AFTER_DEATHS; left > 0; step++) {
        int error, flag;

        test_context("step %d", step);
        error = run_step(step);
        flag = error == MPI_SUCCESS;
        /* An error that is no failure's, or one without a failure, is a fault. */
        if (!flag)
            CHECK_CLASS_EITHER(error, MPIX_ERR_PROC_FAILED, MPIX_ERR_REVOKED);
        CHECK(flag || test_size > survivors);
        error = MPIX_Comm_agree(test_comm, &flag);
        if (flag && error == MPI_SUCCESS)
            state.stored[step % REGIONS] = step;
        left -= test_size == survivors;
        if (!flag || error != MPI_SUCCESS)
            recover();
    }
    if (state.file != MPI_FILE_NULL)
        CHECK_OK(MPI_File_close(&state.file));
    if (test_rank == 0)
        CHECK_OK(MPI_File_delete(fixture_path("chaos"), MPI_INFO_NULL));
    return test_finalize();
}
