#include "cli/run/config/hosts.h"

#include "cli/common/argv.h"
#include "cli/run/config/host_range.h"
#include "cli/run/config/text_file.h"
#include "runtime/util/log.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The key of this host in the index; no name can be that. */
#define LOCAL_KEY "(local)"

struct key {
    char text[UCHAR_MAX + 1];
    int host;
};

/* What the names of one item or line have in common. */
struct source {
    struct bh_hosts *hosts;
    int app, slots, max_slots;
};

const char *bh_host_bare_name(const char *name)
{
    const char *at = strrchr(name, '@');

    return at != NULL ? at + 1 : name;
}

static bool is_ipv6(const char *name)
{
    return inet_pton(AF_INET6, name, &(struct in6_addr){0}) == 1;
}

/* A name goes to ssh through a shell, so it must not look like an option or hold syntax. */
static bool is_host_name(const char *name)
{
    for (const char *at = name; *at != '\0'; at++)
        if (!isalnum((unsigned char)*at) && strchr("._-@", *at) == NULL)
            return is_ipv6(name);
    return isalnum((unsigned char)*name) && isalnum((unsigned char)*bh_host_bare_name(name)) &&
           strlen(name) <= UCHAR_MAX;
}

static int compare_keys(const void *left, const void *right)
{
    return strcasecmp(left, right);
}

static bool is_this_name(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";

    gethostname(own, sizeof own - 1);
    return strcasecmp(name, own) == 0 || strcasecmp(name, "localhost") == 0 ||
           strcmp(name, "127.0.0.1") == 0;
}

static struct key key_of(const char *name)
{
    struct key key = {0};

    name = bh_host_bare_name(name);
    snprintf(key.text, sizeof key.text, "%s", is_this_name(name) ? LOCAL_KEY : name);
    return key;
}

/* Arrays double, since a list may have a million entries. */
static void *make_room(void *array, int count, size_t size)
{
    return (count & (count - 1)) == 0 ? bh_realloc(array, (size_t)BH_MAX(2 * count, 1) * size)
                                      : array;
}

static void add_entry(struct bh_hosts *hosts, const char *name, struct key key,
                      struct bh_host_entry entry)
{
    struct key **known = tfind(&key, &hosts->index, compare_keys);

    entry.host = key.host = known != NULL ? (*known)->host : hosts->count;
    if (known == NULL) {
        tsearch(bh_memdup(&key, sizeof key), &hosts->index, compare_keys);
        hosts->hosts = make_room(hosts->hosts, hosts->count, sizeof *hosts->hosts);
        hosts->hosts[hosts->count++] =
            (struct bh_host){bh_strdup(name), .is_local = strcmp(key.text, LOCAL_KEY) == 0};
    }

    struct bh_host *host = &hosts->hosts[entry.host];

    host->slots += BH_MAX(entry.slots, 1);
    host->max_slots = BH_MIN(host->max_slots + entry.max_slots, BH_MAX_RANKS);
    hosts->slots += BH_MAX(entry.slots, 1);
    hosts->entries = make_room(hosts->entries, hosts->entry_count, sizeof entry);
    hosts->entries[hosts->entry_count++] = entry;
}

int bh_hosts_add(struct bh_hosts *hosts, const char *name, int slots, int max_slots, int app)
{
    if (!is_host_name(name))
        return bh_error(EINVAL, "`%s` is not a host's name; write one as `node1` or `node1:4`",
                        name);
    if (hosts->slots + BH_MAX(slots, 1) > BH_MAX_RANKS)
        return bh_error(EINVAL, "there are more than %d slots; give fewer", BH_MAX_RANKS);
    add_entry(hosts, name, key_of(name),
              (struct bh_host_entry){0, slots, max_slots != 0 ? max_slots : BH_MAX_RANKS, app});
    return 0;
}

static int parse_slots(const char *text, int *slots)
{
    if (!bh_parse_int(text, 1, BH_MAX_RANKS, slots))
        return bh_error(EINVAL, "`%s` is not a number of slots; give one from 1 to %d", text,
                        BH_MAX_RANKS);
    return 0;
}

static int add_name(void *context, const char *name)
{
    const struct source *source = context;

    return bh_hosts_add(source->hosts, name, source->slots, source->max_slots, source->app);
}

/* Cuts NAME:SLOTS or [IPV6]:SLOTS down to the name. Returns the slots, or NULL. */
static const char *split_slots(char *item)
{
    char *rest = item, *close = *item == '[' ? strchr(item, ']') : NULL;

    if (close != NULL && memchr(item, ':', (size_t)(close - item)) != NULL) {
        memmove(item, item + 1, (size_t)(close - item - 1));
        close[-1] = '\0';
        return close[1] != '\0' ? close + 1 + (close[1] == ':') : NULL;
    }
    if (is_ipv6(item))
        return NULL;
    strsep(&rest, ":");
    return rest;
}

static int add_item(struct source source, char *item)
{
    const char *slots = split_slots(item);

    if (slots != NULL && source.slots != 0)
        return bh_error(EINVAL, "%s has its slots twice; keep one number", item);
    if (slots != NULL && parse_slots(slots, &source.slots) != 0)
        return EINVAL;
    if (source.slots == 0)
        source.slots = source.max_slots;
    if (source.max_slots != 0 && source.slots > source.max_slots)
        return bh_error(EINVAL, "%s has more slots than its max_slots; raise that to %d", item,
                        source.slots);
    return bh_host_range_expand(item, add_name, &source);
}

int bh_hosts_add_list(struct bh_hosts *hosts, const char *list, int app)
{
    char *copy = bh_strdup(list), *rest = copy;
    int error = 0, before = hosts->slots;

    for (char *item; error == 0 && (item = bh_host_range_next(&rest)) != NULL;)
        error = add_item((struct source){hosts, app}, item);
    free(copy);
    if (error == 0 && hosts->slots == before)
        return bh_error(EINVAL, "no host is named; try node1:4,node2:4");
    return error;
}

static bool is_one_of(const char *word, const char *const *words)
{
    while (*words != NULL && strcasecmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* The hint has the line's own host if that is valid, and so is a valid line itself. */
static int reject_word(const char *word, char *item)
{
    struct bh_hosts trial = {0};
    bool is_valid = bh_hosts_add_list(&trial, item, 0) == 0 && trial.count == 1;
    int error = bh_error(EINVAL, "`%s` is not understood; write `%s slots=4`, one host a line",
                         word, is_valid ? trial.hosts[0].name : "node1");

    bh_hosts_free(&trial);
    return error;
}

static int add_line(void *context, char *line)
{
    static const char *const slot_keys[] = {"slots", "slot", "count", "cpu", NULL};
    static const char *const max_keys[] = {"max_slots", "max-slots", "slots_max", "slots-max",
                                           NULL};
    static const char *const user_keys[] = {"user", "username", "user_name", "user-name", NULL};
    struct source source = *(struct source *)context;
    char *rest, *first = strtok_r(strsep(&line, "#"), " \t", &rest);
    const char *user = NULL;
    int error = 0;

    if (first == NULL)
        return 0;
    for (char *key; error == 0 && (key = strtok_r(NULL, " \t=", &rest)) != NULL;) {
        const char *value = strtok_r(NULL, " \t=", &rest);

        if (value != NULL && is_one_of(key, slot_keys))
            error = parse_slots(value, &source.slots);
        else if (value != NULL && is_one_of(key, max_keys))
            error = parse_slots(value, &source.max_slots);
        else if (value != NULL && is_one_of(key, user_keys))
            user = value;
        else
            error = reject_word(key, first);
    }
    for (char *name; error == 0 && (name = bh_host_range_next(&first)) != NULL;) {
        char *item = user != NULL ? bh_format("%s@%s", user, name) : bh_strdup(name);

        error = add_item(source, item);
        free(item);
    }
    return error;
}

int bh_hosts_add_file(struct bh_hosts *hosts, const char *path, int app)
{
    int before = hosts->slots;
    int error = bh_text_file_parse(path, add_line, &(struct source){hosts, app});

    if (error == 0 && hosts->slots == before)
        return bh_error(EINVAL, "%s names no host; write lines such as `node1 slots=4`", path);
    return error;
}

const struct bh_host *bh_hosts_find(const struct bh_hosts *hosts, const char *name)
{
    struct key key = key_of(name), **known = tfind(&key, &hosts->index, compare_keys);

    if (known == NULL && !isdigit((unsigned char)*key.text)) {
        key.text[strcspn(key.text, ".")] = '\0';
        known = tfind(&key, &hosts->index, compare_keys);
    }
    return known != NULL ? &hosts->hosts[(*known)->host] : NULL;
}

static bool format_address(const struct sockaddr *address, struct key *key)
{
    return address != NULL && getnameinfo(address, sizeof(struct sockaddr_in6), key->text,
                                          sizeof key->text, NULL, 0, NI_NUMERICHOST) == 0;
}

/* A name that does not resolve may still be an alias in ssh's configuration, and stands alone. */
static struct key resolve(const struct bh_host *host, const struct ifaddrs *devices)
{
    struct key key = key_of(host->name), own;
    struct addrinfo *found;

    if (host->is_local || getaddrinfo(key.text, NULL, NULL, &found) != 0)
        return key;
    format_address(found->ai_addr, &key);
    freeaddrinfo(found);
    for (; devices != NULL; devices = devices->ifa_next)
        if (format_address(devices->ifa_addr, &own) && strcmp(own.text, key.text) == 0)
            return key_of("localhost");
    return bh_starts_with(key.text, "127.") ? key_of("localhost") : key;
}

void bh_hosts_merge_aliases(struct bh_hosts *hosts)
{
    struct key *keys = bh_alloc((size_t)(hosts->count + 1) * sizeof *keys);
    struct bh_hosts merged = {0};
    struct ifaddrs *devices = NULL;

    if (!bh_hosts_are_local(hosts))
        getifaddrs(&devices);
    for (int i = 0; i < hosts->count; i++)
        keys[i] = resolve(&hosts->hosts[i], devices);
    for (int i = 0; i < hosts->entry_count; i++) {
        struct bh_host_entry entry = hosts->entries[i];

        add_entry(&merged, hosts->hosts[entry.host].name, keys[entry.host], entry);
    }
    for (int i = 0; i < hosts->entry_count; i++) {
        struct key alias = key_of(hosts->hosts[hosts->entries[i].host].name);

        alias.host = merged.entries[i].host;
        if (tfind(&alias, &merged.index, compare_keys) == NULL)
            tsearch(bh_memdup(&alias, sizeof alias), &merged.index, compare_keys);
    }
    freeifaddrs(devices);
    free(keys);
    bh_hosts_free(hosts);
    *hosts = merged;
}

bool bh_hosts_are_local(const struct bh_hosts *hosts)
{
    return hosts->count == 0 || (hosts->count == 1 && hosts->hosts[0].is_local);
}

void bh_hosts_free(struct bh_hosts *hosts)
{
    for (int i = 0; i < hosts->count; i++)
        free(hosts->hosts[i].name);
    free(hosts->hosts);
    free(hosts->entries);
    tdestroy(hosts->index, free);
    *hosts = (struct bh_hosts){0};
}
