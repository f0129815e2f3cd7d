#include "ras/model/wire.h"

#include <string.h>

struct header {
    uint32_t type, size;
};

static size_t padding(size_t size)
{
    return -size % 8;
}

void bh_ras_put(struct evbuffer *out, enum bh_ras_record_type type, const void *body, size_t size)
{
    static const char zeros[8];
    const struct header header = {type, (uint32_t)size};

    evbuffer_add(out, &header, sizeof header);
    if (size > 0)
        evbuffer_add(out, body, size);
    evbuffer_add(out, zeros, padding(size));
}

void bh_ras_put_text(struct evbuffer *out, enum bh_ras_record_type type, const char *text)
{
    bh_ras_put(out, type, text, strlen(text) + 1);
}

static bool extend(struct bh_ras_run *run, bh_peer_id id)
{
    int64_t stride = (int64_t)(id - run->first);

    if (run->count == 1 && stride >= INT32_MIN && stride <= INT32_MAX)
        run->stride = (int32_t)stride;
    if (bh_ras_run_at(run, run->count) != id)
        return false;
    run->count++;
    return true;
}

void bh_ras_runs_add(struct bh_ras_runs *runs, bh_peer_id id)
{
    if (runs->count > 0 && extend(&runs->runs[runs->count - 1], id))
        return;
    if (runs->count == runs->capacity) {
        runs->capacity = 2 * runs->capacity + 4;
        runs->runs = bh_realloc(runs->runs, runs->capacity * sizeof *runs->runs);
    }
    runs->runs[runs->count++] = (struct bh_ras_run){id, 0, 1};
}

bool bh_ras_next(struct bh_ras_reader *reader, struct bh_ras_record *record)
{
    struct header header;
    size_t whole;

    if (reader->left < sizeof header)
        return false;
    memcpy(&header, reader->at, sizeof header);
    whole = sizeof header + header.size + padding(header.size);
    if (whole > reader->left)
        return false;
    *record = (struct bh_ras_record){header.type, header.size, reader->at + sizeof header};
    reader->at += whole;
    reader->left -= whole;
    return true;
}
