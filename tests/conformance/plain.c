// A flat_map with no SDK and no libc. It gives each record's length, and fails an empty record.

#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(#name))) name

enum { APPLY = 1 };              // operations
enum { RECORD = 0, ERROR = 84 }; // tags
enum { TIME = 4, ATTRS = 8 };    // flags

typedef struct __attribute__((packed)) {
    uint8_t tag, flags;
    uint16_t input;
    uint32_t key_len, value_len;
} Header;

static const char manifest[] = "{\"abi\":1,\"functions\":[{\"name\":\"measure\","
                               "\"kind\":\"flat_map\",\"input\":\"bytes\",\"output\":\"i64\"}]}";
static const char empty[] = "it is empty";

// Room for the longer answer to each of the most frames that a call can have.
static char reply[65536 * (sizeof(Header) + sizeof empty)];
static volatile uint32_t cursor;
extern char __heap_base[]; // the linker's name for the free memory, where the input goes

static uint64_t span(const char *start, uint32_t len) {
    return (uint64_t)(uintptr_t)start << 32 | len;
}

uint64_t EXPORT(wasmill_manifest)(void) { return span(manifest, sizeof manifest - 1); }

volatile uint32_t *EXPORT(wasmill_cursor)(void) { return &cursor; }

char *EXPORT(wasmill_buffer)(uint32_t len) {
    uint32_t pages = ((uint64_t)(uintptr_t)__heap_base + len + 65535) / 65536;
    uint32_t have = __builtin_wasm_memory_size(0);
    if (pages > have && (int)__builtin_wasm_memory_grow(0, pages - have) < 0) __builtin_trap();
    return __heap_base;
}

static const char *next_frame(const char *frame) {
    const Header *header = (const Header *)frame;
    frame += sizeof *header + (header->flags & TIME ? 8 : 0) + header->key_len + header->value_len;
    if (!(header->flags & ATTRS)) return frame;
    uint32_t attrs_len;
    __builtin_memcpy(&attrs_len, frame, 4);
    return frame + 4 + attrs_len;
}

// Writes an answer to the frame at the cursor, and returns its end.
static char *answer(char *out, uint8_t tag, const void *value, uint32_t len) {
    *(Header *)out = (Header){.tag = tag, .input = cursor, .value_len = len};
    __builtin_memcpy(out + sizeof(Header), value, len);
    return out + sizeof(Header) + len;
}

uint64_t EXPORT(wasmill_call)(uint32_t function, uint32_t op, uint32_t len) {
    (void)function;                         // there is only one
    if (op != APPLY) return span(reply, 0); // OPEN has nothing to do
    const char *frame = __heap_base;
    char *out = reply;
    for (cursor = 0; frame < __heap_base + len; cursor++, frame = next_frame(frame)) {
        const Header *header = (const Header *)frame;
        if (header->tag != RECORD) continue;
        int64_t length = header->value_len;
        if (length > 0) out = answer(out, RECORD, &length, sizeof length);
        else out = answer(out, ERROR, empty, sizeof empty - 1);
    }
    return span(reply, out - reply);
}
