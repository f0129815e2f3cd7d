/* `bulkhead doctor`, as a subcommand of cli/command.h. */
#ifndef BH_CLI_DOCTOR_DOCTOR_H
#define BH_CLI_DOCTOR_DOCTOR_H

int bh_command_doctor(int argc, char **argv);

#endif
