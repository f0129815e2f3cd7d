/* uthash, with its allocations under the policy of bh_alloc. Include this, never <uthash.h>. */
#ifndef BH_RUNTIME_UTIL_HASH_H
#define BH_RUNTIME_UTIL_HASH_H

#include "runtime/util/util.h"

#define uthash_malloc(size) bh_alloc(size)
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)bh_hash(0, key, size))
#include <uthash.h>

#endif
