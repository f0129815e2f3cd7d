/* The name service, MPI_Comm_join, and constructors on groups that span two jobs. */
#include "check.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void a_name_leads_to_its_port(void)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter;

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    if (test_rank == 0) {
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
        CHECK_OK(MPI_Publish_name("../ocean model", MPI_INFO_NULL, port));
    }
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_CLASS(MPI_Publish_name("../ocean model", MPI_INFO_NULL, "other"), MPI_ERR_SERVICE);
    CHECK_CLASS(MPI_Unpublish_name("../ocean model", MPI_INFO_NULL, "other"), MPI_ERR_SERVICE);
    CHECK_OK(MPI_Lookup_name("../ocean model", MPI_INFO_NULL, port));
    CHECK_OK(test_rank == 0 ? MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter)
                            : MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter));
    CHECK_OK(MPI_Comm_disconnect(&inter));
    if (test_rank == 0)
        CHECK_OK(MPI_Unpublish_name("../ocean model", MPI_INFO_NULL, port));
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_CLASS(MPI_Lookup_name("../ocean model", MPI_INFO_NULL, port), MPI_ERR_NAME);
}

static void a_name_dies_with_its_publisher(void)
{
    char port[MPI_MAX_PORT_NAME];

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    if (test_rank == 0)
        CHECK_OK(MPI_Publish_name("server", MPI_INFO_NULL, "the first"));
    MPI_Barrier(test_comm);
    if (test_rank == 0) {
        /* The kernel tells of the death, frees this memory, and only then frees the locks. */
        test_alloc_pattern(64 << 20, 0);
        test_die();
    }
    test_await_death(test_comm, 0);
    CHECK_CLASS(MPI_Lookup_name("server", MPI_INFO_NULL, port), MPI_ERR_NAME);
    CHECK_OK(MPI_Publish_name("server", MPI_INFO_NULL, "next"));
    CHECK_OK(MPI_Lookup_name("server", MPI_INFO_NULL, port));
    CHECK(strcmp(port, "next") == 0);
}

static int connect_over_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *generic = (struct sockaddr *)&address;
    int own = socket(AF_INET, SOCK_STREAM, 0), accepted;

    CHECK(own >= 0);
    if (test_rank == 0)
        CHECK(bind(own, generic, sizeof address) == 0 && listen(own, 1) == 0 &&
              getsockname(own, generic, &(socklen_t){sizeof address}) == 0);
    CHECK_OK(MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, test_comm));
    if (test_rank == 1) {
        CHECK(connect(own, generic, sizeof address) == 0);
        return own;
    }
    accepted = accept(own, NULL, NULL);
    close(own);
    return accepted;
}

static void join_leaves_the_socket_empty(void)
{
    int socket = connect_over_loopback(), other = -1;
    MPI_Comm inter;
    char byte = 0;

    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    CHECK_CLASS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
    CHECK_OK(MPI_Comm_join(socket, &inter));
    CHECK_OK(MPI_Sendrecv(&test_rank, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, inter,
                          MPI_STATUS_IGNORE));
    CHECK_EQ(other, 1 - test_rank);
    CHECK(write(socket, "x", 1) == 1 && read(socket, &byte, 1) == 1 && byte == 'x');
    CHECK_OK(MPI_Comm_disconnect(&inter));
    if (test_rank == 0)
        test_die();
    CHECK_CLASS(MPI_Comm_join(socket, &inter), MPIX_ERR_PROC_FAILED);
    CHECK(inter == MPI_COMM_NULL);
    close(socket);
    test_await_death(test_comm, 0);
}

static void construct_across(MPI_Comm inter, bool is_child)
{
    MPI_Group local, remote, both;
    MPI_Comm made;
    int count;

    CHECK_OK(MPI_Comm_group(inter, &local));
    CHECK_OK(MPI_Comm_remote_group(inter, &remote));
    CHECK_OK(MPI_Group_union(is_child ? remote : local, is_child ? local : remote, &both));
    for (int round = 0; round < 4; round++) {
        CHECK_OK(
            round % 2
                ? MPI_Comm_create_from_group(both, "both", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made)
                : MPI_Intercomm_create_from_groups(local, 0, remote, 0, "across", MPI_INFO_NULL,
                                                   MPI_ERRORS_RETURN, &made));
        CHECK_OK(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, made));
        CHECK_EQ(count, round % 2 ? 3 : is_child ? 2 : 1);
        CHECK_OK(MPI_Comm_free(&made));
    }
    CHECK_OK(MPI_Group_free(&both));
    CHECK_OK(MPI_Group_free(&remote));
    CHECK_OK(MPI_Group_free(&local));
    CHECK_OK(MPI_Comm_disconnect(&inter));
}

static const char *program;

static void groups_may_span_jobs(void)
{
    MPI_Comm inter;

    CHECK_OK(MPI_Comm_spawn(program, (char *[]){"child", NULL}, 1, MPI_INFO_NULL, 0, test_comm,
                            &inter, MPI_ERRCODES_IGNORE));
    construct_across(inter, false);
}

static const struct test_case cases[] = {
    TEST_CASE_ON(2, a_name_leads_to_its_port),
    TEST_CASE_ON(2, groups_may_span_jobs),
    TEST_CASE_ON(2, a_name_dies_with_its_publisher),
    TEST_CASE_ON(2, join_leaves_the_socket_empty),
};

int main(int argc, char **argv)
{
    MPI_Comm parent;

    program = argv[0];
    if (argc != 2 || strcmp(argv[1], "child") != 0)
        return test_main_pool(argc, argv, cases, TEST_COUNT_OF(cases));
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_get_parent(&parent));
    construct_across(parent, true);
    return MPI_Finalize();
}
