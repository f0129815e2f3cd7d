/* Forwards the launcher's standard input to ranks. Main thread.
 *
 * One rank on this host reads it directly. Otherwise it is read a block at a time, and the next
 * block only when every reader has taken the last. */
#ifndef BH_CLI_RUN_IOF_INPUT_H
#define BH_CLI_RUN_IOF_INPUT_H

#include "runtime/util/list.h"
#include "runtime/util/util.h"

/* Returns a descriptor for the one rank to read, which the caller closes. */
int bh_input_open(void);

struct bh_input_reader {
    /* A size of 0 is the end of the input. */
    void (*deliver)(struct bh_input_reader *reader, const void *bytes, size_t size);
    struct bh_list link;
    bool is_subscribed, is_busy;
};

void bh_input_subscribe(struct bh_input_reader *reader);

/* The reader has taken the last block; or wants no more, which it may say at any time. */
void bh_input_acknowledge(struct bh_input_reader *reader, bool wants_more);

/* The writing end of a rank's standard input. */
struct bh_input_pipe {
    struct bufferevent *writer; /* NULL once it is closed */
    void (*on_taken)(struct bh_input_pipe *pipe, bool wants_more);
};

/* Returns the rank's end, which the caller closes. */
int bh_input_pipe_open(struct bh_input_pipe *pipe);

/* Call it only when the last block has been taken. A size of 0 closes the pipe. */
void bh_input_pipe_write(struct bh_input_pipe *pipe, const void *bytes, size_t size);

/* Subscribes a new pipe, for one of several ranks on this host, and returns the rank's end. */
int bh_input_open_copy(void);

#endif
