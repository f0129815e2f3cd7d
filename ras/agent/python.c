#include "ras/agent/python.h"

#include "runtime/util/procfs.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Offsets on 64-bit machines, from each version's headers. They are fixed for a minor version. */
struct layout {
    int minor;
    int current_frame, in_c_frame; /* in a thread state; then in what that points to, or -1 */
    int previous, code, instruction, owner;          /* in a frame */
    int first_line, file, name, lines, instructions; /* in a code object */
    int ascii_text, other_text;                      /* in a string */
};

static const struct layout layouts[] = {
    {9, 24, -1, 24, 32, 104, 0, 40, 104, 112, 120, 0, 48, 72},
    {10, 24, -1, 24, 32, 96, 0, 40, 104, 112, 120, 0, 48, 72},
    {11, 56, 8, 48, 32, 56, 69, 72, 112, 120, 136, 184, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 68, 112, 120, 136, 192, 40, 56},
    {13, 72, -1, 8, 0, 56, 70, 68, 112, 120, 136, 200, 40, 56},
    {14, 72, -1, 8, 0, 56, 74, 68, 112, 120, 136, 208, 40, 56},
};

/* The same in all of them. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STRING_IS_COMPACT = 0x20,
    STRING_IS_ASCII = 0x40,
    REFERENCE_TAG = 1,
    FIRST_FOREIGN_OWNER = 3 /* such a frame only marks an entry from C */
};

static struct {
    const struct layout *layout; /* NULL without an interpreter */
    uint64_t thread, code_type;
    uint8_t lines[256 << 10]; /* of some 15,000 lines; untouched pages cost nothing */
} python;

uint64_t bh_ras_python_init(void)
{
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    void *(*get_thread)(void) = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    const char *version = get_version != NULL && get_thread != NULL ? get_version() : "";

    /* Without the global lock, objects have another header. */
    if (strncmp(version, "3.", 2) != 0 || strstr(version, "free-threading") != NULL)
        return 0;
    python.thread = (uintptr_t)get_thread();
    python.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    for (size_t i = 0; i < BH_COUNT_OF(layouts); i++)
        if (layouts[i].minor == strtol(version + 2, NULL, 10))
            python.layout = &layouts[i];
    return python.layout != NULL ? (uintptr_t)get_version : 0;
}

/* Of `size` bytes, on a little-endian machine; 0 if it cannot be read. */
static uint64_t number_at(uint64_t object, int offset, size_t size)
{
    uint64_t number = 0;

    bh_read_own_memory(&number, object + (uint64_t)offset, size);
    return number;
}

static uint64_t word_at(uint64_t object, int offset)
{
    return number_at(object, offset, sizeof(uint64_t));
}

/* In UTF-8. Of one that is too long it keeps the end, which for a path says the most. */
static void copy_string(char *out, size_t room, uint64_t string)
{
    uint64_t state = number_at(string, STRING_STATE, 1), length = word_at(string, OBJECT_LENGTH);
    size_t width = BH_MIN(state >> 2 & 7, sizeof(uint32_t)), count = BH_MIN(length, room - 1);
    int text = state & STRING_IS_ASCII ? python.layout->ascii_text : python.layout->other_text;
    uint8_t units[sizeof((struct bh_ras_script_frame){0}.file) * sizeof(uint32_t)];
    char *end = out + room - 1, *at = end;

    if (!(state & STRING_IS_COMPACT) ||
        !bh_read_own_memory(units, string + (uint64_t)text + (length - count) * width,
                            count * width))
        count = 0;
    while (count-- > 0) {
        uint32_t point = 0;
        int trailing;

        memcpy(&point, units + count * width, width);
        trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        if (at - out <= trailing)
            break;
        for (int i = 0; i < trailing; i++, point >>= 6)
            *--at = (char)(0x80 | (point & 0x3f));
        *--at = (char)(trailing > 0 ? 0xff80 >> trailing | point : point);
    }
    memmove(out, at, (size_t)(end - at));
    memset(out + (end - at), 0, room - (size_t)(end - at));
}

/* Before 3.11 the table is pairs of a length in bytes and a step in lines. In 3.9 the step follows
 * those bytes, and in 3.10 it precedes them, with -128 for none. */
static int64_t line_from_pairs(size_t size, int64_t offset)
{
    bool step_is_first = python.layout->minor == 10;
    int64_t line = 0;

    for (size_t i = 0; i + 1 < size && offset >= 0; i += 2) {
        int8_t step = (int8_t)python.lines[i + 1];

        offset -= python.lines[i];
        if (step_is_first ? step != INT8_MIN : offset >= 0)
            line += step;
    }
    return line;
}

/* In groups of 6 bits, the lowest first; the lowest bit is the sign. */
static int64_t signed_number(size_t at, size_t size)
{
    uint64_t number = 0;

    for (int shift = 0; at < size && shift < 36; shift += 6) {
        number |= (uint64_t)(python.lines[at] & 63) << shift;
        if (!(python.lines[at++] & 64))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* From 3.11 on, the first byte of an entry has its top bit set, a form, and a length in
 * instructions. Forms 10 to 12 imply the step in lines, 13 and 14 give it, and the rest have none.
 */
static int64_t line_from_locations(size_t size, int64_t offset)
{
    int64_t line = 0;

    for (size_t i = 0; i < size && offset >= 0; i++) {
        int form = python.lines[i] >> 3 & 15;

        if (!(python.lines[i] & 128))
            continue;
        if (form >= 10 && form <= 14)
            line += form <= 12 ? form - 10 : signed_number(i + 1, size);
        offset -= INT64_C(2) * ((python.lines[i] & 7) + 1);
    }
    return line;
}

/* 0 if it is unknown. */
static int32_t line_of(uint64_t frame, uint64_t code)
{
    const struct layout *layout = python.layout;
    uint64_t table = word_at(code, layout->lines), at = word_at(frame, layout->instruction);
    int64_t first = (int32_t)word_at(code, layout->first_line);
    size_t size = word_at(table, OBJECT_LENGTH);

    if (size > sizeof python.lines || !bh_read_own_memory(python.lines, table + BYTES_DATA, size))
        return 0;
    if (layout->minor <= 10)
        return (int32_t)(first + line_from_pairs(size, (int64_t)(int32_t)at * (layout->minor - 8)));
    at -= code + (uint64_t)layout->instructions;
    return (int32_t)(first + line_from_locations(size, (int64_t)at));
}

int bh_ras_python_read(struct bh_ras_script_frame *frames, int capacity)
{
    const struct layout *layout = python.layout;
    uint64_t frame = layout != NULL ? word_at(python.thread, layout->current_frame) : 0;
    int count = 0;

    if (frame != 0 && layout->in_c_frame >= 0)
        frame = word_at(frame, layout->in_c_frame);
    /* Stale frames may form a cycle. */
    for (int left = 2 * capacity; frame != 0 && left > 0 && count < capacity;
         left--, frame = word_at(frame, layout->previous)) {
        uint64_t code = word_at(frame, layout->code) & ~(uint64_t)REFERENCE_TAG;

        if (word_at(code, OBJECT_TYPE) != python.code_type ||
            (layout->owner != 0 && number_at(frame, layout->owner, 1) >= FIRST_FOREIGN_OWNER))
            continue;
        frames[count].line = line_of(frame, code);
        copy_string(frames[count].function, sizeof frames->function, word_at(code, layout->name));
        copy_string(frames[count].file, sizeof frames->file, word_at(code, layout->file));
        count++;
    }
    return count;
}
