/* Revoking a communicator everywhere. Under the library lock. */
#ifndef BH_FT_REVOKE_REVOKE_H
#define BH_FT_REVOKE_REVOKE_H

#include "comm/communicator/comm.h"

/* Marks it revoked here and tells the job. The REVOKE event has left this process when this
 * returns, so the caller may die next. Not from a frame's handler. */
void bh_revoke(struct bh_comm *comm);

#endif
