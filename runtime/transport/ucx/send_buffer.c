#include "runtime/transport/ucx/send_buffer.h"

#include "runtime/util/procfs.h"
#include "runtime/util/settings.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The kernel doubles a size that it is asked for, to pay for its bookkeeping. This is half of the
 * smallest buffer with which a connection begins otherwise. */
enum {
    AUTOMATIC_BYTES = 40 << 10
};

/* Its last number, or `otherwise` if this network namespace does not show it. */
static int64_t sysctl(const char *name, int64_t otherwise)
{
    char text[64];
    const char *tab;

    if (bh_procfs_read(text, sizeof text, "/proc/sys/net/%s", name) <= 0)
        return otherwise;
    tab = strrchr(text, '\t');
    return strtoll(tab != NULL ? tab : text, NULL, 10);
}

struct bh_send_buffer_choice bh_send_buffer_choose(void)
{
    struct bh_send_buffer_choice choice = {"auto"};
    int64_t wanted = sysctl("ipv4/tcp_wmem", INT64_MAX) / 2;

    if (wanted <= sysctl("core/wmem_max", 0))
        snprintf(choice.text, sizeof choice.text, "%" PRId64, wanted);
    return choice;
}

uint32_t bh_send_buffer_sure_bytes(void)
{
    const char *variable = getenv("UCX_TCP_SNDBUF");
    int64_t most = sysctl("core/wmem_max", AUTOMATIC_BYTES);
    int64_t unsent = sysctl("ipv4/tcp_notsent_lowat", INT64_MAX);
    int64_t bytes;

    if (variable == NULL || strcasecmp(variable, "auto") == 0)
        bytes = AUTOMATIC_BYTES;
    else if (!bh_parse_size(variable, &bytes) || bytes > INT_MAX)
        return 0; /* UCX may read it otherwise, and passes an int to the kernel */
    return (uint32_t)BH_MIN(BH_MIN(bytes, most), unsent);
}
