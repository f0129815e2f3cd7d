/* Rounds of agree, revoke, shrink and free use up no memory and no descriptors.
 * Usage: agree-flat ROUNDS */
#include "alike.h"

#include <malloc.h>
#include <stdio.h>

enum {
    WARM_UP = 500,
    DRAIN_SECONDS = 15,
    /* Queues and tables reach their size by chance. A leak of one small block a round exceeds this
     * within 3000 rounds. */
    SLACK = 64 << 10
};

/* AddressSanitizer has a heap of its own. */
size_t sanitizer_heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes")
    __attribute__((weak));

static long long heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return (long long)(sanitizer_heap_bytes != NULL ? sanitizer_heap_bytes()
                                                    : heap.uordblks + heap.hblkhd);
}

/* Other threads hold heap for a time: each batch of revokes until the disk has taken it into the
 * journal, and the floods that are still on their way. A leak stays. */
static long long growth_at_rest(long long before)
{
    double deadline = MPI_Wtime() + DRAIN_SECONDS;
    long long growth;

    while ((growth = heap_bytes() - before) >= SLACK && MPI_Wtime() < deadline) {
        CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, test_comm, &(int){0}, MPI_STATUS_IGNORE));
        test_sleep(0.001);
    }
    return growth;
}

static void cycle(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        check_alike(MPI_COMM_WORLD, (int)round);
        check_alike(test_comm, (int)round);
        if (round % test_size == test_rank)
            CHECK_OK(MPIX_Comm_revoke(test_comm));
        /* Holds the ranks to the pace of the revokes, which would otherwise queue up. */
        for (int revoked = 0; !revoked;)
            CHECK_OK(MPIX_Comm_is_revoked(test_comm, &revoked));
        shrink();
    }
}

int main(int argc, char **argv)
{
    MPI_Comm comm;

    test_init(&argc, &argv);
    CHECK_EQ(argc, 2);
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    test_use_comm(comm);
    cycle(WARM_UP);

    long long heap = heap_bytes(), resident = (long long)test_resident_bytes();
    int descriptors = test_open_descriptors();

    cycle(strtol(argv[1], NULL, 10));
    heap = growth_at_rest(heap);
    resident = (long long)test_resident_bytes() - resident;
    descriptors = test_open_descriptors() - descriptors;
    printf("rank %d grew by %lld bytes of heap, %lld resident bytes and %d descriptors\n",
           test_rank, heap, resident, descriptors);
    CHECK(heap < SLACK);
    CHECK(descriptors <= 0);
    /* Nobody closes a connection by leaving before all have counted. */
    meet();
    CHECK_OK(MPI_Comm_free(&test_comm));
    return test_finalize();
}
