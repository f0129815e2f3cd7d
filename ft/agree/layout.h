/* Which members of a communicator share a node, for the tree of its agreements. Every member must
 * get the same answer, whatever it knows of failures. Under the library lock. */
#ifndef BH_FT_AGREE_LAYOUT_H
#define BH_FT_AGREE_LAYOUT_H

#include "comm/communicator/comm.h"
#include "ft/agree/tree.h"

/* The `leaders` of struct bh_agree_tree. */
struct bh_rank_set bh_agree_leaders(const struct bh_comm *comm);

#endif
