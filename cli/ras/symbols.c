#include "cli/ras/symbols.h"

#include "ras/model/array.h"
#include "runtime/util/hash.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

/* Many ranks are at the same places, and a look-up walks a whole compilation unit. */
struct place {
    uint64_t offset;
    struct bh_ras_stack frames; /* the innermost first */
    UT_hash_handle hh;
};

struct module {
    char *path;
    Dwfl *session;
    Dwfl_Module *elf; /* NULL if the file cannot be read here */
    struct place *places;
    UT_hash_handle hh;
};

static struct module *modules;

static struct {
    char **at;
    int count;
} kept;

static struct module *module_of(const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo};
    struct module *module;

    HASH_FIND_STR(modules, path, module);
    if (module != NULL)
        return module;
    module = bh_alloc(sizeof *module);
    module->path = bh_strdup(path);
    /* Distributions set it, and libdw would then wait for a server that few nodes can reach. */
    unsetenv("DEBUGINFOD_URLS");
    module->session = dwfl_begin(&callbacks);
    module->elf = dwfl_report_elf(module->session, path, path, -1, 0, false);
    dwfl_report_end(module->session, NULL, NULL);
    HASH_ADD_KEYPTR(hh, modules, module->path, strlen(path), module);
    return module;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

/* Adds a frame for each inlined call around the address, and leaves `frame` at the outermost. */
static void add_inlined(struct bh_ras_stack *frames, Dwarf_Die *unit, Dwarf_Addr address,
                        struct bh_ras_frame *frame)
{
    Dwarf_Die *innermost = NULL, *scopes = NULL;
    Dwarf_Files *files = NULL;
    int count = dwarf_getscopes(unit, address, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;

    dwarf_getsrcfiles(unit, &files, NULL);
    for (int i = 0; i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);

        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        if (dwarf_diename(&scopes[i]) != NULL)
            frame->function = dwarf_diename(&scopes[i]);
        if (tag == DW_TAG_subprogram)
            break;
        *bh_ras_push(frames->frames, frames->count) = *frame;
        frame->file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        frame->line = (int)number_of(&scopes[i], DW_AT_call_line);
    }
    free(innermost);
    free(scopes);
}

/* Compilers number nested functions and clones, as "step.0" or "step.constprop.0". */
static const char *source_name(const char *symbol)
{
    if (symbol == NULL || strchr(symbol, '.') == NULL)
        return symbol;
    return bh_symbols_keep(bh_ras_format("%.*s", (int)strcspn(symbol, "."), symbol).text);
}

static struct bh_ras_stack look_up(const struct module *module, uint64_t offset)
{
    struct bh_ras_frame frame = {.module = module->path, .offset = offset};
    struct bh_ras_stack frames = {0};
    Dwarf_Addr address, bias;

    if (dwfl_module_info(module->elf, NULL, &address, NULL, NULL, NULL, NULL, NULL) != NULL) {
        Dwarf_Die *unit = dwfl_module_addrdie(module->elf, address += offset, &bias);
        Dwfl_Line *line = dwfl_module_getsrc(module->elf, address);

        frame.function = source_name(dwfl_module_addrname(module->elf, address));
        frame.file = dwfl_lineinfo(line, NULL, &frame.line, NULL, NULL, NULL);
        if (unit != NULL)
            add_inlined(&frames, unit, address - bias, &frame);
    }
    *bh_ras_push(frames.frames, frames.count) = frame;
    return frames;
}

void bh_symbols_append(struct bh_ras_stack *stack, const char *path, uint64_t offset)
{
    struct module *module = module_of(path);
    struct place *place;

    HASH_FIND(hh, module->places, &offset, sizeof offset, place);
    if (place == NULL) {
        place = bh_alloc(sizeof *place);
        *place = (struct place){offset, look_up(module, offset)};
        HASH_ADD(hh, module->places, offset, sizeof offset, place);
    }
    for (int i = place->frames.count; i-- > 0;)
        *bh_ras_push(stack->frames, stack->count) = place->frames.frames[i];
}

/* 0 if no symbol covers the address. */
static Dwarf_Addr function_at(Dwfl_Module *elf, Dwarf_Addr address)
{
    GElf_Off offset;
    GElf_Sym symbol;

    if (dwfl_module_addrinfo(elf, address, &offset, &symbol, NULL, NULL, NULL) == NULL ||
        offset >= symbol.st_size)
        return 0;
    return address - offset;
}

static const uint8_t *code_at(Dwfl_Module *elf, Dwarf_Addr address, size_t size)
{
    Dwarf_Addr bias;
    Elf *file = dwfl_module_getelf(elf, &bias);
    size_t file_size = 0;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(file, &file_size);
    GElf_Phdr segment;

    for (int i = 0; bytes != NULL && gelf_getphdr(file, i, &segment) != NULL; i++) {
        uint64_t inside = address - bias - segment.p_vaddr;

        if (segment.p_type == PT_LOAD && inside < segment.p_filesz &&
            segment.p_offset + inside + size <= file_size)
            return bytes + segment.p_offset + inside;
    }
    return NULL;
}

/* On x86-64, E8 calls an address in the same file, which may be a stub without a symbol that leads
 * to another, and FF 15 calls another file's function. */
bool bh_symbols_may_call(const char *path, uint64_t end, const char *callee_path, uint64_t offset)
{
    Dwfl_Module *elf = module_of(path)->elf;
    bool is_local = strcmp(path, callee_path) == 0;
    const uint8_t *code = NULL;
    Dwarf_Addr start = 0, target;
    int32_t distance;

#if defined(__x86_64__)
    if (dwfl_module_info(elf, NULL, &start, NULL, NULL, NULL, NULL, NULL) != NULL)
        code = code_at(elf, start + end - 6, 6);
#endif
    if (code == NULL)
        return true;
    if (code[1] != 0xe8)
        return !is_local || code[0] != 0xff || code[1] != 0x15;
    memcpy(&distance, code + 2, sizeof distance);
    target = function_at(elf, start + end + (uint64_t)(int64_t)distance);
    return target == (is_local ? function_at(elf, start + offset) : 0);
}

const char *bh_symbols_keep(const char *text)
{
    return *bh_ras_push(kept.at, kept.count) = bh_strdup(text);
}

static void free_places(struct module *module)
{
    struct place *place = module->places, *next;

    HASH_CLEAR(hh, module->places);
    for (; place != NULL; place = next) {
        next = place->hh.next;
        free(place->frames.frames);
        free(place);
    }
}

void bh_symbols_fini(void)
{
    struct module *module = modules, *next;

    while (kept.count > 0)
        free(kept.at[--kept.count]);
    free(kept.at);
    kept.at = NULL;
    HASH_CLEAR(hh, modules);
    for (; module != NULL; module = next) {
        next = module->hh.next;
        free_places(module);
        dwfl_end(module->session);
        free(module->path);
        free(module);
    }
}
