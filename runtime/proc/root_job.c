#include "runtime/proc/root_job.h"

#include "runtime/proc/job.h"
#include "runtime/util/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct bh_root_job root;

void bh_root_job_init(void)
{
    const char *given = bh_settings.parent != NULL ? getenv(BH_ROOT_JOB_VARIABLE) : NULL;
    char *rest = NULL;

    root.number = given != NULL ? (uint32_t)strtoul(given, &rest, 16) : bh_job.number;
    root.started = rest != NULL ? strtoll(rest, NULL, 10) : bh_wall_time();
    snprintf(root.text, sizeof root.text, "%08x+%" PRId64, root.number, root.started);
}

struct bh_root_job bh_root_job(void)
{
    return root;
}
