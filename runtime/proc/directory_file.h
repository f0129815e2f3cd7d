/* A directory in a memfd, so that a node holds it once. The node's leader publishes the descriptor
 * in its address, fills the file when it has the directory, and seals it; the others map it through
 * /proc. It is only a short cut, so nothing here is an error. Any thread. */
#ifndef BH_RUNTIME_PROC_DIRECTORY_FILE_H
#define BH_RUNTIME_PROC_DIRECTORY_FILE_H

#include "runtime/proc/address.h"

/* Sets `directory_fd`, or leaves it 0. */
void bh_directory_file_create(struct bh_address *self);

/* Once. With a size of 0, or after a failure, the others find no directory in it. */
void bh_directory_file_seal(int fd, const void *bytes, size_t size);

/* The leader's file, or -1. */
int bh_directory_file_open(const struct bh_address *leader);

bool bh_directory_file_is_sealed(int fd);

/* Maps a sealed file for good, and has the peer table use it. Returns whether that worked. */
bool bh_directory_file_use(int fd);

#endif
