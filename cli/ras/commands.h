/* The subcommands that inspect or change running jobs. Each gets its own name as argv[0] and
 * returns the exit status.
 */
#ifndef BH_CLI_RAS_COMMANDS_H
#define BH_CLI_RAS_COMMANDS_H

int bh_command_status(int argc, char **argv);
int bh_command_watch(int argc, char **argv);
int bh_command_jobs(int argc, char **argv);
int bh_command_report(int argc, char **argv);
int bh_command_stacks(int argc, char **argv);
int bh_command_top(int argc, char **argv);
int bh_command_inspect(int argc, char **argv);
int bh_command_trace(int argc, char **argv);
int bh_command_grow(int argc, char **argv);
int bh_command_drain(int argc, char **argv);

#endif
