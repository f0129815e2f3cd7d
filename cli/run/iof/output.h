/* Output forwarding: merges the ranks' output and the launcher's messages, by whole lines. Main
 * thread. */
#ifndef BH_CLI_RUN_IOF_OUTPUT_H
#define BH_CLI_RUN_IOF_OUTPUT_H

#include "runtime/util/util.h"

/* One rank's standard output or error. */
struct bh_stream;

/* In a job of one rank there is no reason to buffer an unfinished line for long. */
void bh_output_init(bool single_rank);

/* `destination` is STDOUT_FILENO or STDERR_FILENO. The stream reads and owns the descriptor
 * `source`; with -1 its data comes from bh_stream_feed. `tag` begins each line. */
struct bh_stream *bh_stream_open(int source, int destination, const char *tag);
void bh_stream_feed(struct bh_stream *stream, const void *bytes, size_t size);

/* Each line begins with the time at which the launcher got it, before its tag. */
void bh_stream_add_timestamps(struct bh_stream *stream);

/* The output goes to the descriptor `file`, and with `copy` to its destination too. */
void bh_stream_write_to_file(struct bh_stream *stream, int file, bool copy);

/* Buffers all lines until the stream is drained or muted. */
void bh_stream_hold(struct bh_stream *stream);

/* Discards the buffered output and all later output. */
void bh_stream_mute(struct bh_stream *stream);

/* Forwards all that the rank has written so far, an unfinished line too. */
void bh_stream_drain(struct bh_stream *stream);

void bh_output_drain(void);

/* Back-pressure: whether the writer's backlog is so large that no more should be read. */
bool bh_output_is_congested(void);

/* Reads again from the streams that congestion had stopped. */
void bh_output_resume(void);

/* As bh_log, in order with the ranks' output. */
void bh_output_log(const char *format, ...) BH_PRINTF(1);

#endif
