#include "ft/detector/wire.h"

#include "runtime/proc/failure.h"

#include <string.h>

void bh_ft_event_list_append(struct bh_ft_event_list *events, struct bh_ft_event event)
{
    if (events->count == events->capacity) {
        events->capacity = BH_MAX(2 * events->capacity, 2);
        events->items = bh_realloc(events->items, events->capacity * sizeof event);
    }
    events->items[events->count++] = event;
}

size_t bh_heartbeat_size(const struct bh_heartbeat_header *header)
{
    return sizeof *header + header->event_count * sizeof(struct bh_ft_event) +
           bh_bitmap_words(header->bitmap_bits) * sizeof(uint64_t);
}

void bh_heartbeat_encode(const struct bh_heartbeat *message, void *bytes)
{
    const struct bh_heartbeat_header *header = &message->header;
    char *end = mempcpy(bytes, header, sizeof *header);

    if (header->event_count > 0)
        end = mempcpy(end, message->events, header->event_count * sizeof *message->events);
    if (header->bitmap_bits > 0)
        memcpy(end, message->bitmap,
               bh_bitmap_words(header->bitmap_bits) * sizeof *message->bitmap);
}

static bool event_is_valid(const struct bh_ft_event *event)
{
    switch (event->kind) {
    case BH_FT_EVENT_FAILURE:
        return event->detail >= 0 && event->detail < BH_DETECTION_SOURCES;
    case BH_FT_EVENT_SUSPICION:
        return event->detail >= 0 && event->detail < BH_SUSPICION_KINDS;
    case BH_FT_EVENT_QUIT:
        return event->detail >= 0 && event->detail < BH_EXIT_REASONS;
    case BH_FT_EVENT_JOIN:
        return event->detail > 0;
    default:
        return event->kind < BH_FT_EVENT_KINDS;
    }
}

bool bh_heartbeat_decode(const void *bytes, size_t size, struct bh_heartbeat *message)
{
    const struct bh_heartbeat_header *header = bytes;

    if (size < sizeof *header || size != bh_heartbeat_size(header))
        return false;

    const struct bh_ft_event *events = (const void *)(header + 1);
    for (uint32_t i = 0; i < header->event_count; i++)
        if (!event_is_valid(&events[i]))
            return false;
    *message = (struct bh_heartbeat){*header, events, (const void *)(events + header->event_count)};
    return true;
}
