#include "host.h"

static char input[1 << 16], shown[1 << 18];
static size_t input_len;

void check(bool holds, const char *condition, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: %s\n", file, line, condition);
    exit(1);
}

void check_text(const char *got, const char *wanted, const char *file, int line) {
    if (strcmp(got, wanted) == 0) return;
    check(false, wasmill_format("got\n  %s\nbut wanted\n  %s", got, wanted).data, file, line);
}

uint32_t below(uint32_t bound) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % bound;
}

static void add_bytes(const void *bytes, size_t len) {
    CHECK(input_len + len <= sizeof input);
    if (len) memcpy(input + input_len, bytes, len);
    input_len += len;
}

void add_frame(uint8_t tag, const char *key, const int64_t *time, const void *value, size_t len) {
    bool has_attrs = below(2);
    uint8_t head[4] = {tag, (key ? 1 : 0) | (value ? 0 : 2) | (time ? 4 : 0) | has_attrs << 3};
    uint32_t lens[2] = {key ? (uint32_t)strlen(key) : 0, (uint32_t)len};
    add_bytes(head, sizeof head);
    add_bytes(lens, sizeof lens);
    add_bytes(time, time ? 8 : 0);
    add_bytes(key, lens[0]);
    add_bytes(value, len);
    if (has_attrs) add_bytes("\6\0\0\0\5\1\0\0\0k", 10);
}

void add_text(uint8_t tag, const char *key, const char *value) {
    add_frame(tag, key, NULL, value, value ? strlen(value) : 0);
}

static void show(wasmill_str reply) {
    char *to = shown;
    *to = 0;
    for (size_t at = 0; at < reply.len;) {
        struct {
            uint8_t tag, flags;
            uint16_t input;
            uint32_t key_len, value_len;
        } head;
        int64_t time = 0;
        memcpy(&head, reply.data + at, 12);
        if (head.flags & 4) memcpy(&time, reply.data + at + 12, 8);
        at += head.flags & 4 ? 20 : 12;
        to += sprintf(to, "%d:%d %.*s", head.input, head.tag, (int)head.key_len, reply.data + at);
        if (head.flags & 4) to += sprintf(to, "@%lld", (long long)time);
        *to++ = '=';
        for (at += head.key_len; head.value_len--; at++) {
            uint8_t byte = (uint8_t)reply.data[at];
            to += sprintf(to, byte >= ' ' && byte <= '~' ? "%c" : "%02x", byte);
        }
        to += sprintf(to, ";");
    }
}

const char *call(const char *function, uint32_t op) {
    uint32_t number = 0;
    for (wasmill_rt_function *fn = wasmill_rt.functions; strcmp(fn->name, function); fn = fn->next)
        number++;
    // An exact copy, so that the sanitizer sees a read past its end.
    char *exact = memcpy(malloc(input_len + !input_len), input, input_len);
    show(wasmill_rt_call(number, op, wasmill_slice(exact, input_len)));
    free(exact);
    input_len = 0;
    return shown;
}

int main(void) {
    test_calls();
    test_config();
    test_json();
    puts("the C SDK's tests passed");
}
