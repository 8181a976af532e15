// The exports and imports of the record ABI. wasmill.udf.runtime.Guest and Host are the Java side.

#define EXPORT(name) __attribute__((export_name(#name))) name

int wasmill_java_main(int argc, char **argv);
TeaVM_Array *wasmill_java_buffer(int32_t length);
void wasmill_java_call(int32_t function, int32_t op, int32_t length);

static const unsigned char manifest[] = {
#embed "manifest.json"
};
static volatile uint32_t cursor;
static uint64_t reply;

static uint64_t span(const void *start, uint32_t length) {
    return (uint64_t)(uintptr_t)start << 32 | length;
}

void wasmill_set_cursor(int32_t input) { cursor = input; }

void wasmill_set_reply(const void *bytes, int32_t length) { reply = span(bytes, length); }

__attribute__((constructor)) static void initialize(void) { wasmill_java_main(0, NULL); }

uint64_t EXPORT(wasmill_manifest)(void) { return span(manifest, sizeof manifest); }

volatile uint32_t *EXPORT(wasmill_cursor)(void) { return &cursor; }

// Arrays never move, so the host can keep this address.
void *EXPORT(wasmill_buffer)(int32_t length) {
    return TEAVM_ARRAY_DATA(wasmill_java_buffer(length), int8_t);
}

uint64_t EXPORT(wasmill_call)(int32_t function, int32_t op, int32_t length) {
    wasmill_java_call(function, op, length);
    return reply;
}
