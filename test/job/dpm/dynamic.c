/* Spawning, ports, and what happens to them when processes die. The executable is its own child. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGE = 300000,
    MAPPINGS_OF_A_PEER = 3 /* its segment, and a ring each way */
};

static char *executable;

static int spawn_as(const char *role, int count, MPI_Comm *children, int *codes)
{
    char *arguments[] = {"child", (char *)role, NULL};

    return MPI_Comm_spawn(executable, arguments, count, MPI_INFO_NULL, 0, test_comm, children,
                          codes);
}

/* Both sides call it. */
static void talk(MPI_Comm inter, bool is_high)
{
    int rank, size, remote, sum, merged_rank;
    void *out = test_alloc_pattern(LARGE, is_high), *in = test_alloc(LARGE);
    MPI_Comm merged;

    CHECK_OK(MPI_Comm_rank(inter, &rank));
    CHECK_OK(MPI_Comm_size(inter, &size));
    CHECK_OK(MPI_Comm_remote_size(inter, &remote));
    if (rank < remote) {
        CHECK_OK(MPI_Sendrecv(out, LARGE, MPI_BYTE, rank, 0, in, LARGE, MPI_BYTE, rank, 0, inter,
                              MPI_STATUS_IGNORE));
        CHECK_PATTERN(in, LARGE, !is_high);
    }
    CHECK_OK(MPI_Intercomm_merge(inter, is_high, &merged));
    CHECK_OK(MPI_Comm_rank(merged, &merged_rank));
    CHECK_EQ(merged_rank, is_high ? remote + rank : rank);
    CHECK_OK(MPI_Allreduce(&merged_rank, &sum, 1, MPI_INT, MPI_SUM, merged));
    CHECK_EQ(sum, (size + remote) * (size + remote - 1) / 2);
    CHECK_OK(MPI_Comm_free(&merged));
    free(out);
    free(in);
}

static void spawn_and_talk(void)
{
    int codes[2] = {-1, -1};
    MPI_Comm children;

    CHECK_OK(spawn_as("talk", 2, &children, codes));
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS);
    talk(children, false);
    CHECK_OK(MPI_Comm_disconnect(&children));
    CHECK(children == MPI_COMM_NULL);
}

static int count_shared_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char line[512];
    int count = 0;

    CHECK(maps != NULL);
    while (fgets(line, sizeof line, maps) != NULL)
        count += strstr(line, "/memfd:bulkhead-") != NULL;
    fclose(maps);
    return count;
}

/* The rings of one child may stay until the next has finalized. */
static void children_leave_no_rings(void)
{
    int before = count_shared_mappings(), found;

    for (int i = 0; i < 4; i++)
        spawn_and_talk();
    while (count_shared_mappings() > before + 2 * MAPPINGS_OF_A_PEER + 1) {
        CHECK_OK(MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE));
        test_sleep(0.001);
    }
}

static void spawn_after_a_death(void)
{
    int codes[3] = {0};
    MPI_Comm children;

    if (test_rank == 1)
        test_die();
    test_await_death(test_comm, 1);
    CHECK_CLASS(spawn_as("talk", 3, &children, codes), MPIX_ERR_PROC_FAILED);
    for (int i = 0; i < 3; i++)
        CHECK_EQ(codes[i], MPI_ERR_SPAWN);
}

static void spawn_multiple(void)
{
    char *first[] = {"child", "describe", NULL}, *second[] = {"child", "describe", "x y", NULL};
    char *commands[] = {executable, executable}, **arguments[] = {first, second}, text[64];
    const char *expected[] = {"0 3 none", "1 4 set", "1 4 set"};
    MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
    MPI_Comm children;

    CHECK_OK(MPI_Info_create(&infos[1]));
    CHECK_OK(MPI_Info_set(infos[1], "env", "OTHER=1\nSPAWN_MARK=set"));
    CHECK_OK(MPI_Comm_spawn_multiple(2, commands, arguments, (int[]){1, 2}, infos, test_size - 1,
                                     test_comm, &children, MPI_ERRCODES_IGNORE));
    for (int child = 0; child < 3 && test_rank == 0; child++) {
        CHECK_OK(MPI_Recv(text, sizeof text, MPI_CHAR, child, 0, children, MPI_STATUS_IGNORE));
        CHECK(strcmp(text, expected[child]) == 0);
    }
    CHECK_OK(MPI_Comm_disconnect(&children));
    CHECK_OK(MPI_Info_free(&infos[1]));
}

static void spawn_is_rejected(void)
{
    MPI_Comm children = MPI_COMM_WORLD;
    char text[MPI_MAX_ERROR_STRING];
    int code = MPI_SUCCESS, length;

    CHECK_CLASS(MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, test_comm,
                               &children, &code),
                MPI_ERR_SPAWN);
    CHECK(children == MPI_COMM_NULL && code == MPI_ERR_SPAWN);
    CHECK_OK(MPI_Error_string(MPI_ERR_SPAWN, text, &length));
    CHECK(strstr(text, "/no/such/program") != NULL);
    CHECK_CLASS(MPI_Comm_spawn("true", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, test_comm, &children,
                               MPI_ERRCODES_IGNORE),
                MPI_ERR_SPAWN);
    CHECK_CLASS(spawn_as("talk", 0, &children, MPI_ERRCODES_IGNORE), MPI_ERR_ARG);
    CHECK_CLASS(spawn_as("first-dies-early", 2, &children, MPI_ERRCODES_IGNORE), MPI_ERR_SPAWN);
    CHECK_OK(MPI_Barrier(test_comm));
}

/* Both sides call it; the children's rank 0 has failed. */
static void outlive_child(MPI_Comm inter, bool is_child)
{
    MPI_Comm shrunk;
    int children;

    CHECK_CLASS(MPIX_Comm_agree(inter, &(int){1}), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_shrink(inter, &shrunk));
    CHECK_OK(is_child ? MPI_Comm_size(shrunk, &children) : MPI_Comm_remote_size(shrunk, &children));
    CHECK_EQ(children, 1);
    talk(shrunk, is_child);
    CHECK_OK(MPI_Comm_free(&shrunk));
}

static void child_dies(void)
{
    MPI_Comm children;

    CHECK_OK(spawn_as("first-dies", 2, &children, MPI_ERRCODES_IGNORE));
    CHECK_OK(MPI_Barrier(children));
    outlive_child(children, false);
    CHECK_OK(MPI_Comm_disconnect(&children));
}

/* What the child has sent is still there; what it will never send is an error. */
static void child_finalizes(void)
{
    const char *transport = getenv("BULKHEAD_TRANSPORT");
    MPI_Comm children, merged;

    /* Over UCX this takes a whole failure timeout, so it has a test of its own. */
    if (transport != NULL && strcmp(transport, "ucx") == 0 &&
        getenv("BULKHEAD_FAILURE_TIMEOUT") == NULL)
        return;
    CHECK_OK(spawn_as("finalizes", 1, &children, MPI_ERRCODES_IGNORE));
    CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, children, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    CHECK_CLASS(MPI_Intercomm_merge(children, 0, &merged), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(&children));
}

static void halves_connect(void)
{
    char port[MPI_MAX_PORT_NAME];
    bool is_client = test_rank > 0;
    MPI_Comm half, inter;

    CHECK_OK(MPI_Comm_split(test_comm, is_client, 0, &half));
    if (!is_client)
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    CHECK_OK(MPI_Bcast(port, sizeof port, MPI_CHAR, 0, test_comm));
    for (int round = 0; round < 2; round++) {
        CHECK_OK(is_client ? MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter)
                           : MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter));
        talk(inter, is_client);
        CHECK_OK(MPI_Comm_disconnect(&inter));
    }
    /* The client may be waiting already, or come later. */
    if (is_client)
        CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    else
        CHECK_OK(MPI_Close_port(port));
    CHECK_OK(MPI_Comm_free(&half));
}

static void bad_ports(void)
{
    char port[MPI_MAX_PORT_NAME], mangled[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Info info;

    CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    for (size_t at = 0; at < strlen(port); at += 7) {
        memcpy(mangled, port, sizeof port);
        mangled[at] = port[at] == '1' ? '2' : '1';
        CHECK_CLASS(MPI_Comm_connect(mangled, MPI_INFO_NULL, 0, test_comm, &inter), MPI_ERR_PORT);
        mangled[at] = '\0';
        CHECK_CLASS(MPI_Comm_connect(mangled, MPI_INFO_NULL, 0, test_comm, &inter), MPI_ERR_PORT);
    }
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "timeout", "5ms"));
    CHECK_CLASS(MPI_Comm_accept(port, info, 0, test_comm, &inter), MPI_ERR_PORT);
    CHECK_OK(MPI_Info_set(info, "timeout", "soon"));
    CHECK_CLASS(MPI_Comm_accept(port, info, 0, test_comm, &inter), MPI_ERR_INFO_VALUE);
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Close_port(port));
    CHECK_CLASS(MPI_Close_port(port), MPI_ERR_PORT);
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, test_comm, &inter), MPI_ERR_PORT);
}

/* Rank 0 waits for a client that never comes. */
static void accept_is_interrupted(bool by_failure)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;

    CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
    /* Not a barrier, which the revoke could overtake. */
    CHECK_OK(MPIX_Comm_agree(test_comm, &(int){1}));
    if (test_rank == 1 && by_failure)
        test_die();
    if (test_rank == 1)
        CHECK_OK(MPIX_Comm_revoke(test_comm));
    CHECK_CLASS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, test_comm, &inter),
                by_failure ? MPIX_ERR_PROC_FAILED : MPIX_ERR_REVOKED);
    CHECK_CLASS(spawn_as("talk", 1, &inter, MPI_ERRCODES_IGNORE),
                by_failure ? MPIX_ERR_PROC_FAILED : MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Close_port(port));
}

static void member_dies_in_accept(void)
{
    accept_is_interrupted(true);
}

static void accept_is_revoked(void)
{
    accept_is_interrupted(false);
}

static void port_owner_dies(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;

    if (test_rank == 1) {
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
        CHECK_OK(MPI_Ssend(port, sizeof port, MPI_CHAR, 0, 0, test_comm));
        test_die();
    }
    CHECK_OK(MPI_Recv(port, sizeof port, MPI_CHAR, 1, 0, test_comm, MPI_STATUS_IGNORE));
    CHECK_CLASS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
}

static int be_child(int argc, char **argv)
{
    const char *role = argv[2], *rank = getenv("PMIX_RANK"), *mark = getenv("SPAWN_MARK");
    MPI_Comm parents;

    if (strcmp(role, "first-dies-early") == 0) {
        test_expect_death();
        if (rank != NULL && strcmp(rank, "0") == 0)
            test_die();
    }
    test_init(&argc, &argv);
    /* It must not reach a job that this process starts by other means. */
    CHECK(getenv("BULKHEAD_PARENT") == NULL);
    CHECK_OK(MPI_Comm_get_parent(&parents));
    CHECK_OK(MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN));
    if (strcmp(role, "finalizes") == 0) {
        for (int parent = 0; parent < 2; parent++)
            CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, parent, 0, parents));
        return test_finalize();
    }
    if (strcmp(role, "talk") == 0) {
        talk(parents, true);
    } else if (strcmp(role, "describe") == 0) {
        char text[64];
        int *app, has_app;

        CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void *)&app, &has_app));
        snprintf(text, sizeof text, "%d %d %s", has_app ? *app : -1, argc, mark ? mark : "none");
        CHECK_OK(MPI_Send(text, (int)strlen(text) + 1, MPI_CHAR, 0, 0, parents));
    } else {
        CHECK(strcmp(role, "first-dies") == 0);
        CHECK_OK(MPI_Barrier(parents));
        if (test_rank == 0)
            test_die();
        outlive_child(parents, true);
    }
    CHECK_OK(MPI_Comm_disconnect(&parents));
    CHECK_OK(MPI_Comm_get_parent(&parents));
    CHECK(parents == MPI_COMM_NULL);
    return test_finalize();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        TEST_CASE_ON(3, spawn_and_talk),          TEST_CASE_ON(2, spawn_multiple),
        TEST_CASE_ON(2, spawn_is_rejected),       TEST_CASE_ON(2, child_dies),
        TEST_CASE_ON(3, halves_connect),          TEST_CASE_ON(2, bad_ports),
        TEST_CASE_ON(3, member_dies_in_accept),   TEST_CASE_ON(2, accept_is_revoked),
        TEST_CASE_ON(2, child_finalizes),         TEST_CASE_ON(2, port_owner_dies),
        TEST_CASE_ON(1, children_leave_no_rings), TEST_CASE_ON(2, spawn_after_a_death)};

    executable = argv[0];
    if (argc > 2 && strcmp(argv[1], "child") == 0)
        return be_child(argc, argv);
    return test_main_pool(argc, argv, cases, TEST_COUNT_OF(cases));
}
