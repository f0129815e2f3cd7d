/* Reads the line-oriented files that options name: host, rank and configuration files. Main
 * thread. */
#ifndef BH_CLI_RUN_CONFIG_TEXT_FILE_H
#define BH_CLI_RUN_CONFIG_TEXT_FILE_H

/* Calls `parse` with each line, without its ending. Returns 0 or EINVAL, with a message from
 * bh_error; to that of `parse`, which also returns EINVAL, it adds the path and the line number. */
int bh_text_file_parse(const char *path, int (*parse)(void *context, char *line), void *context);

#endif
