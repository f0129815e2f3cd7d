#include "cli/common/capture.h"

#include "cli/command.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int bh_capture(char *const *argv, bool with_errors, char **output)
{
    int ends[2], status = 0;
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (child < 0)
        bh_die("cannot run %s: %s", argv[0], bh_explain_errno(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        if (with_errors)
            dup2(ends[1], STDERR_FILENO);
        execvp(argv[0], argv);
        _exit(BH_EXIT_NOT_FOUND);
    }

    struct evbuffer *text = evbuffer_new();

    close(ends[1]);
    while (evbuffer_read(text, ends[0], -1) > 0)
        continue;
    close(ends[0]);
    waitpid(child, &status, 0);

    size_t size = evbuffer_get_length(text);

    *output = bh_alloc(size + 1);
    evbuffer_remove(text, *output, size);
    for (char *at = *output; (at = memchr(at, '\0', (size_t)(*output + size - at))) != NULL;)
        *at = '\n'; /* prterun ends its messages with one */
    evbuffer_free(text);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

char *bh_own_path(void)
{
    char *path = realpath("/proc/self/exe", NULL);

    if (path == NULL)
        bh_die("cannot find this program's own path; mount /proc");
    return path;
}
