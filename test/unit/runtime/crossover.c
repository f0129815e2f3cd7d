/* The crossovers, from the caches and from a file; and the outbox, whose use they decide. */
#include "runtime/transport/shm/crossover.h"
#include "runtime/transport/shm/outbox.h"
#include "runtime/util/log.h"
#include "test/unit/expect.h"

#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

static int read_text(const char *text)
{
    int fd = memfd_create("tuning", 0), error;
    char path[32];

    EXPECT(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    error = bh_crossovers_read(path);
    close(fd);
    return error;
}

static void expect_refusal(const char *text, const char *reason)
{
    EXPECT(read_text(text) == MPI_ERR_ARG && bh_crossovers[BH_EAGER_LIMIT] == 8192);
    EXPECT_IN(bh_error_explanation(MPI_ERR_ARG), reason);
}

static void crossovers_follow_the_caches_and_the_file(void)
{
    bh_crossovers_derive(48 << 10, 1280 << 10, 16 << 20, false);
    EXPECT(bh_crossovers[BH_EAGER_LIMIT] == 16 << 10 && bh_crossovers[BH_COPY_LIMIT] == 256 << 10);
    EXPECT(bh_crossovers[BH_PREFETCH_SIZE] == 64 << 10);
    EXPECT(bh_crossovers[BH_RING_LIMIT] == 512 << 10 && bh_crossovers[BH_STREAMING_SIZE] == 0);
    EXPECT(bh_crossovers[BH_LONG_FRAGMENT_SIZE] == 0);
    bh_crossovers_derive(48 << 10, 1 << 20, 12 << 20, true);
    EXPECT(bh_crossovers[BH_COPY_LIMIT] == 4 << 20 &&
           bh_crossovers[BH_LONG_FRAGMENT_SIZE] == 64 << 10);
    bh_crossovers_derive(64 << 10, 512 << 10, 128 << 10, true);
    EXPECT(bh_crossovers[BH_EAGER_LIMIT] == 32 << 10 && bh_crossovers[BH_COPY_LIMIT] == 256 << 10);
    EXPECT(bh_crossovers[BH_PREFETCH_SIZE] == 0);
    EXPECT(bh_crossovers[BH_RING_LIMIT] == 0 && bh_crossovers[BH_STREAMING_SIZE] == 8 << 10);
    bh_crossovers_derive(0, 0, 0, false);
    EXPECT(read_text("") == MPI_SUCCESS && bh_crossovers[BH_FRAGMENT_SIZE] == 16 << 10);
    EXPECT(
        read_text("\xef\xbb\xbf# measured\r\n\r\n\tEager_Limit=8k # small\r\ncopy_limit = 1.5M ") ==
        MPI_SUCCESS);
    EXPECT(bh_crossovers[BH_EAGER_LIMIT] == 8192 && bh_crossovers[BH_COPY_LIMIT] == 1536 << 10);
    expect_refusal("eager_limit = 1K\neager = 2K\n", "line 2 has an unknown key");
    expect_refusal("eager_limit = large\n", "line 1 has no size");
    expect_refusal("eager_limit 1K\n", "line 1 is not of the form");
    expect_refusal("fragment_size = 0\n", "the least is 1K");
    EXPECT(bh_crossovers_read("/") == MPI_ERR_ARG &&
           bh_crossovers_read("/dev/zero") == MPI_ERR_ARG);
}

static void slot_is_valid_until_its_last_release(void)
{
    uint32_t first = bh_outbox_take(1), rest = bh_outbox_take(BH_OUTBOX_BYTES / 2 + 1);
    uint64_t generation = bh_outbox_generation(first);

    EXPECT(first != 0 && rest > first && bh_outbox_take(BH_OUTBOX_BYTES / 2) == 0);
    EXPECT(!bh_outbox_holds(bh_own_segment, rest, BH_OUTBOX_BYTES, bh_outbox_generation(rest)));
    EXPECT(!bh_outbox_holds(bh_own_segment, 1, 1, generation));
    bh_outbox_retain(first);
    bh_outbox_release(first);
    bh_outbox_release(rest);
    EXPECT(bh_outbox_holds(bh_own_segment, first, 1, generation));
    bh_outbox_release(first);
    EXPECT(bh_outbox_take(BH_OUTBOX_BYTES) == first);
    EXPECT(!bh_outbox_holds(bh_own_segment, first, 1, generation));
}

int main(void)
{
    crossovers_follow_the_caches_and_the_file();
    slot_is_valid_until_its_last_release();
    return 0;
}
