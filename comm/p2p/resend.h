/* A resend is a buffer that goes to the same rank again, unchanged. The core that has copied it by
 * CMA still has it in its cache, and copies it again in half the time of two copies. A few words of
 * the data tell, since after a wrong guess the data arrives all the same. Under the library lock.
 */
#ifndef BH_COMM_P2P_RESEND_H
#define BH_COMM_P2P_RESEND_H

#include "comm/p2p/transfer.h"

/* Whether host memory of at least 8 bytes seems to hold what it held at the latest such call for
 * that peer. */
bool bh_resend_is_unchanged(const char *bytes, size_t size, const struct bh_peer *peer);

/* Whether a send that knows its size is a resend, and should be read by CMA. */
bool bh_resend_detect(const struct bh_transfer *transfer, const struct bh_endpoint *endpoint);

void bh_resend_note_receive(const struct bh_transfer *transfer);

#endif
