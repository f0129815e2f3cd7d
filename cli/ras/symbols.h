/* Names for addresses in executables and libraries, from their symbols and debug information. */
#ifndef BH_CLI_RAS_SYMBOLS_H
#define BH_CLI_RAS_SYMBOLS_H

#include "ras/model/stack.h"

/* Appends the frames at that offset from the start of the file's mapping: one, and one more for
 * each inlined call. Their texts last until bh_symbols_fini. */
void bh_symbols_append(struct bh_ras_stack *stack, const char *path, uint64_t offset);

/* Whether the call instruction that ends at `end` in the file `path` may lead straight to the
 * function around `offset` in `callee_path`. True where that cannot be told. */
bool bh_symbols_may_call(const char *path, uint64_t end, const char *callee_path, uint64_t offset);

/* A copy that lasts as long. */
const char *bh_symbols_keep(const char *text);

void bh_symbols_fini(void);

#endif
