/* The draining state of a request, with operations that end when the test says so. */
#include "comm/request/drain.h"
#include "runtime/progress/progress.h"
#include "runtime/util/settings.h"
#include "test/unit/expect.h"

#include <sys/wait.h>
#include <unistd.h>

struct operation {
    struct bh_drain drain;
    bool has_ended;
    int times_forced;
};

static int completions;

static bool has_ended(struct bh_drain *drain)
{
    return bh_container_of(drain, struct operation, drain)->has_ended;
}

static void count_force(struct bh_drain *drain)
{
    bh_container_of(drain, struct operation, drain)->times_forced++;
}

static void count_completion(struct bh_request *request BH_UNUSED)
{
    completions++;
}

static void fail_with(struct bh_request *request, struct operation *operations, int count)
{
    completions = 0;
    bh_request_init(request, NULL, NULL);
    request->on_complete = count_completion;
    for (int i = 0; i < count; i++) {
        operations[i] = (struct operation){{"a test operation", has_ended, count_force}};
        bh_request_drain(request, &operations[i].drain);
    }
    bh_request_end(request, MPIX_ERR_REVOKED);
}

static void completes_at_once_without_operations(void)
{
    struct bh_request request;

    fail_with(&request, NULL, 0);
    EXPECT(request.state == BH_REQUEST_COMPLETE && completions == 1);
    EXPECT(request.status.error == MPIX_ERR_REVOKED);
}

static void completes_after_the_last_operation(void)
{
    struct bh_request request;
    struct operation operations[2];
    uint64_t epoch = bh_error_epoch;

    fail_with(&request, operations, 2);
    request.is_awaited = true;
    for (int i = 1; i >= 0; i--) {
        bh_progress();
        EXPECT(request.state == BH_REQUEST_DRAINING && bh_request_is_pending(&request));
        EXPECT(completions == 0 && bh_error_epoch == epoch);
        operations[i].has_ended = true;
    }
    EXPECT(bh_progress());
    EXPECT(request.state == BH_REQUEST_COMPLETE && completions == 1 && bh_error_epoch > epoch);
    EXPECT(request.status.error == MPIX_ERR_REVOKED);
    EXPECT(!bh_progress());
}

static void slow_operation_is_forced_once(void)
{
    int64_t began = bh_now();
    struct bh_request request;
    struct operation operation;

    fail_with(&request, &operation, 1);
    while (operation.times_forced == 0)
        bh_progress();
    EXPECT(bh_now() - began >= BH_DRAIN_GRACE);
    bh_progress();
    EXPECT(operation.times_forced == 1 && request.state == BH_REQUEST_DRAINING);
    operation.has_ended = true;
    bh_drain_fini();
    EXPECT(request.state == BH_REQUEST_COMPLETE);
    bh_drain_init();
}

static void stuck_operation_ends_the_process(void)
{
    char message[400] = "";
    int output[2], status;
    pid_t child = 0;

    EXPECT(pipe(output) == 0 && (child = fork()) >= 0);
    if (child == 0) {
        struct bh_request request;
        struct operation operation;

        dup2(output[1], STDERR_FILENO);
        bh_settings.failure_timeout = 20 * BH_MILLISECOND;
        fail_with(&request, &operation, 1);
        while (bh_request_is_pending(&request))
            bh_progress();
        _exit(0);
    }
    close(output[1]);
    EXPECT(read(output[0], message, sizeof message - 1) > 0);
    EXPECT_IN(message, "a test operation has not ended 0.02s after its request failed");
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

int main(void)
{
    bh_self = bh_peer_intern(bh_peer_id_of(1, 0));
    bh_drain_init();
    completes_at_once_without_operations();
    completes_after_the_last_operation();
    slow_operation_is_forced_once();
    stuck_operation_ends_the_process();
    return 0;
}
