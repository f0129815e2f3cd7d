/* The subcommands of `bulkhead`. Each gets its own name as argv[0] and returns the exit status. */
#ifndef BH_CLI_COMMAND_H
#define BH_CLI_COMMAND_H

enum {
    BH_EXIT_USAGE = 2,
    BH_EXIT_TIMEOUT = 124, /* these three as in timeout(1) and the shell */
    BH_EXIT_CANNOT_RUN = 126,
    BH_EXIT_NOT_FOUND = 127
};

int bh_command_run(int argc, char **argv);
int bh_command_wait(int argc, char **argv);
int bh_command_proxy(int argc, char **argv);
int bh_command_checkpoint(int argc, char **argv);
int bh_command_tune(int argc, char **argv);
int bh_command_info(int argc, char **argv);

#endif
