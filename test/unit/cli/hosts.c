/* Host lists and files as people write them, and the ranks that each host gets. */
#include "cli/run/config/hosts.h"

#include "cli/run/config/mapping.h"
#include "runtime/util/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct row {
    enum {
        LIST,
        LIST_BY_NODE,
        TEXT_FILE
    } form;
    int ranks; /* 0: as many as there are slots */
    const char *text;
    const char *expected; /* the placement, or a part of the error */
} rows[] = {
    {LIST, 0, "a,b:2,A", "a:2 b:2 "},
    {LIST, 0, "a:2, user@b.example ,", "a:2 user@b.example:1 "},
    {LIST, 3, "a:2,b:2,c:2", "a:2 b:1 c:0 "},
    {LIST, 7, "a,b,c", "a:3 b:2 c:2 "},
    {LIST, 8, "a:1,b:3", "a:2 b:6 "},
    {LIST_BY_NODE, 3, "a:2,b:2,c:2", "a:1 b:1 c:1 "},
    {LIST, 0, "", "no host is named"},
    {LIST, 0, "a:0", "`0` is not a number of slots"},
    {LIST, 0, "a:", "`` is not a number of slots"},
    {LIST, 0, "a:99999999999999999999", "is not a number of slots"},
    {LIST, 0, "a:1000000,b:1000000", "more than 1048576 slots"},
    {LIST, 0, "-oOption", "is not a host's name"},
    {LIST, 0, "a;b", "is not a host's name"},
    {LIST_BY_NODE, 3, "a,b:9,c", "a:1 b:1 c:1 "},
    {LIST, 0, "n[08-10,3]:2,r[1-2]x[1-2]", "n08:2 n09:2 n10:2 n3:2 r1x1:1 r1x2:1 r2x1:1 r2x2:1 "},
    {LIST, 0, "n[3-1]", "`n[3-1]` is not a range of hosts"},
    {LIST, 0, "n[1-2", "is not a host's name"},
    {LIST, 0, "n[1-9][1-999999999]:99999", "more than 1048576 slots"},
    {LIST, 0, "me@a,a,[fd00::1]:2,fd00::2", "me@a:2 fd00::1:2 fd00::2:1 "},
    {LIST, 0, "me@-oOption", "is not a host's name"},
    {LIST, 0, "localhost,127.0.0.1", "localhost:2 "},
    {TEXT_FILE, 4, "a slots=1 max_slots=1\nb slots=1 max_slots=4\n", "a:1 b:3 "},
    {TEXT_FILE, 5, "a max_slots=2\nb max_slots=2\n", "only 4 of 5 ranks fit: max_slots"},
    {TEXT_FILE, 0, "a slots=3 max_slots=2\n", "a has more slots than its max_slots"},
    {TEXT_FILE, 0, "n[1-2] cpu=2 user=me\nb\xc2\xa0slots=2", "me@n1:2 me@n2:2 b:2 "},
    {TEXT_FILE, 0, "a:2 fast\n", "`fast` is not understood; write `a slots=4`"},
    {TEXT_FILE, 0, "a;b c\n", "`c` is not understood; write `node1 slots=4`"},
    {TEXT_FILE, 0, "a slots=2\nb:3\nc\nc", "a:2 b:3 c:2 "},
    {TEXT_FILE, 0, "\xef\xbb\xbf# mine\r\n\r\n a\tSLOTS = 2 # fast\r\nb\r\n", "a:2 b:1 "},
    {TEXT_FILE, 0, "a\rb\r", "a:1 b:1 "},
    {TEXT_FILE, 0, "a slots=2 max_slots=8\nb max-slots=3\n", "a:2 b:3 "},
    {TEXT_FILE, 0, "a\r\n\r\nb 4\r\n", "line 3: `4` is not understood; write `b slots=4`"},
    {TEXT_FILE, 0, "a slots=many\n", "line 1: `many` is not a number of slots"},
    {TEXT_FILE, 0, "a:2 slots=3\n", "a has its slots twice"},
    {TEXT_FILE, 0, "# nothing\n", "names no host"},
};

static int add_file(struct bh_hosts *hosts, const char *text)
{
    int fd = memfd_create("hosts", 0);
    char path[32];

    dprintf(fd, "%s", text);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    int error = bh_hosts_add_file(hosts, path, 0);

    close(fd);
    return error;
}

static bool check(const struct row *row)
{
    struct bh_hosts hosts = {0};
    char placement[256] = "", *end = placement;
    int error = row->form == TEXT_FILE ? add_file(&hosts, row->text)
                                       : bh_hosts_add_list(&hosts, row->text, 0);

    if (error == 0)
        error = bh_mapping_place(
            &hosts, &(struct bh_policy){row->form == LIST_BY_NODE ? BH_ORDER_NODE : BH_ORDER_SLOT},
            BH_ALL_APPS, row->ranks != 0 ? row->ranks : hosts.slots, (int[64]){0});
    for (int i = 0; i < hosts.count && error == 0; i++)
        end += sprintf(end, "%s:%d ", hosts.hosts[i].name, hosts.hosts[i].ranks);
    bh_hosts_free(&hosts);

    const char *result = error == 0 ? placement : bh_error_explanation(error);

    if (error == 0 ? strcmp(result, row->expected) == 0 : strstr(result, row->expected) != NULL)
        return true;
    printf("\"%s\": got \"%s\", not \"%s\"\n", row->text, result, row->expected);
    return false;
}

int main(void)
{
    bool passed = true;

    for (size_t i = 0; i < BH_COUNT_OF(rows); i++)
        passed &= check(&rows[i]);
    return !passed;
}
