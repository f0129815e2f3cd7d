/* One job of collision.sh. Its arguments are steps: `accept FILE` or `connect FILE`, where FILE
 * holds the port name, or `spawn RANKS`. With `!` before it a step must fail on a collision of the
 * job id 5a764bbd. `disconnect last` ends the latest connection. The last rank is the root. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONNECTIONS = 4
};

static int accept_at(const char *path, MPI_Comm *inter)
{
    char port[MPI_MAX_PORT_NAME];

    if (test_rank == test_size - 1) {
        char temporary[64];

        snprintf(temporary, sizeof temporary, "%s.new", path);

        FILE *file = fopen(temporary, "w");
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
        CHECK(file != NULL && fputs(port, file) >= 0 && fclose(file) == 0);
        CHECK_EQ(rename(temporary, path), 0);
    }
    return MPI_Comm_accept(port, MPI_INFO_NULL, test_size - 1, test_comm, inter);
}

static int connect_to(const char *path, MPI_Comm *inter)
{
    char port[MPI_MAX_PORT_NAME];
    FILE *file;

    while ((file = fopen(path, "r")) == NULL)
        test_sleep(5e-3);
    CHECK(fgets(port, sizeof port, file) != NULL && fclose(file) == 0);
    return MPI_Comm_connect(port, MPI_INFO_NULL, test_size - 1, test_comm, inter);
}

static void check_collision(int error, int expected_class)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;

    CHECK_CLASS(error, expected_class);
    CHECK_OK(MPI_Error_string(error, text, &length));
    if (strstr(text, "job id collision") == NULL || strstr(text, "5a764bbd") == NULL)
        FAIL("the error is: %s", text);
}

/* No member has failed, and a message from each remote rank arrives. */
static void check_and_disconnect(MPI_Comm *inter)
{
    int one = 1, sum = 0, remote_size;

    CHECK_OK(MPI_Comm_set_errhandler(*inter, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_remote_size(*inter, &remote_size));
    CHECK_OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, *inter));
    CHECK_EQ(sum, remote_size);
    CHECK_OK(MPIX_Comm_agree(*inter, &one));
    CHECK_OK(MPI_Comm_disconnect(inter));
}

static int take_step(char *executable, const char *step, const char *argument, MPI_Comm *inter)
{
    if (strcmp(step, "accept") == 0)
        return accept_at(argument, inter);
    if (strcmp(step, "connect") == 0)
        return connect_to(argument, inter);
    CHECK(strcmp(step, "spawn") == 0);
    return MPI_Comm_spawn(executable, MPI_ARGV_NULL, (int)strtol(argument, NULL, 10), MPI_INFO_NULL,
                          test_size - 1, test_comm, inter, MPI_ERRCODES_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Comm inters[MAX_CONNECTIONS];
    int count;

    /* A child whose job id collides ends inside MPI_Init. */
    if (argc == 1)
        test_expect_death();
    test_init(&argc, &argv);
    CHECK_OK(MPI_Comm_get_parent(&inters[0]));
    count = inters[0] != MPI_COMM_NULL;
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *step = argv[i];

        test_context("%s %s", step, argv[i + 1]);
        CHECK(count < MAX_CONNECTIONS);
        if (strcmp(step, "disconnect") == 0 && count > 0)
            check_and_disconnect(&inters[--count]);
        else if (step[0] == '!')
            check_collision(take_step(argv[0], step + 1, argv[i + 1], &inters[count]),
                            strcmp(step, "!spawn") == 0 ? MPI_ERR_SPAWN : MPI_ERR_PORT);
        else
            CHECK_OK(take_step(argv[0], step, argv[i + 1], &inters[count++]));
    }
    while (count > 0)
        check_and_disconnect(&inters[--count]);
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    return test_finalize();
}
