/* comm/ on the mock transport. The test is rank 0, and plays the other ranks of its world. */
#ifndef BH_TEST_UNIT_COMM_FIXTURE_H
#define BH_TEST_UNIT_COMM_FIXTURE_H

#include "comm/p2p/protocol.h"
#include "test/unit/expect.h"
#include "test/unit/mock_transport.h"

enum {
    RANKS = 8,
    EAGER_LIMIT = 64
};

/* Starts comm/ afresh; the first call also makes the job. */
void fixture_init(struct mock_options options);
void fixture_fini(void);

void start_send(struct bh_transfer *transfer, const void *bytes, size_t size, int rank, int tag);
void start_receive(struct bh_transfer *transfer, void *bytes, size_t size, int rank, int tag);

/* What a peer sends. */
void inject_eager(int rank, uint64_t context, int tag, const void *bytes, size_t size);
void inject_rts(int rank, int tag, uint64_t id, size_t size);
void inject_data(int rank, uint64_t id, size_t offset, const void *bytes, size_t size);

/* After progress has settled. */
bool has_ended_with(const struct bh_transfer *transfer, int error);

#endif
