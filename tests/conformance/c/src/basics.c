// The functions that every SDK's conformance module has, beside those in `echo.c`.

#include <assert.h>
#include <inttypes.h>

#include "wasmill.h"

static const char *greeting;
static int64_t times;

// Unlike "%.*s", this keeps a NUL inside a string.
static wasmill_str joined_by(char separator, wasmill_str left, wasmill_str right) {
    char *text = wasmill_alloc(left.len + 1 + right.len);
    if (left.len) memcpy(text, left.data, left.len);
    text[left.len] = separator;
    memcpy(text + left.len + 1, right.data, right.len);
    return wasmill_slice(text, left.len + 1 + right.len);
}

static wasmill_status configure(wasmill_config *config) {
    greeting = wasmill_config_text(config, "greeting", NULL);
    times = wasmill_config_i64(config, "times", 1);
    return greeting ? WASMILL_OK : wasmill_error("config: missing key `greeting`");
}

// Emits before it fails, so that the SDK has something to take back.
static wasmill_status greet(wasmill_str name, wasmill_out_text *out) {
    wasmill_log(WASMILL_INFO, "greeting %.*s", WASMILL_ARG(name));
    wasmill_str text = joined_by(' ', wasmill_cstr(greeting), name);
    for (int64_t i = 0; i < times; i++) wasmill_emit(out, text);
    if (wasmill_equals(name, "bad")) return wasmill_error("asked to fail");
    assert(!wasmill_equals(name, "crash") && "asked to crash");
    for (volatile bool spin = wasmill_equals(name, "spin"); spin;) continue;
    if (wasmill_equals(name, "flood")) {
        wasmill_str filler = wasmill_slice(memset(wasmill_alloc(1024), 'x', 1024), 1024);
        for (;;) wasmill_emit(out, filler);
    }
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(greet, text, text);
WASMILL_OPEN(greet, configure);

// Emits `KEY@TIME` under the value as its key, a millisecond later.
static wasmill_status stamp(wasmill_str value, wasmill_out_text *out) {
    int64_t time = 0;
    wasmill_time(&time);
    if (time == INT64_MAX) return wasmill_error("the timestamp is too large");
    wasmill_str text = joined_by('@', wasmill_key(), wasmill_format("%" PRId64, time));
    wasmill_emit_keyed_at(out, value, time + 1, text);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(stamp, text, text);

// Changes the total before it fails, for the same reason as `greet`.
static wasmill_status join(wasmill_str *joined, wasmill_str next) {
    *joined = joined_by(',', *joined, next);
    return wasmill_equals(next, "bad") ? wasmill_error("asked to fail") : WASMILL_OK;
}
WASMILL_REDUCE(join, text);
