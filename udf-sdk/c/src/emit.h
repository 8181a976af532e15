// Outputs.

#ifndef WASMILL_EMIT_H
#define WASMILL_EMIT_H

#include "context.h"
#include "function.h"
#include "reply.h"

// Each copies a record to `out`, which is a `wasmill_out_TYPE *`. The record inherits the key and
// timestamp that it does not set. In C++, a string is anything that converts to std::string_view.
#define wasmill_emit(out, value) WASMILL_RT_EMIT(out, 0, wasmill_cstr(""), 0, NULL, value)
#define wasmill_emit_keyed(out, key, value)                                                        \
    WASMILL_RT_EMIT(out, WASMILL_RT_KEY, key, 0, NULL, value)
#define wasmill_emit_at(out, time, value)                                                          \
    WASMILL_RT_EMIT(out, WASMILL_RT_TIME, wasmill_cstr(""), time, NULL, value)
#define wasmill_emit_keyed_at(out, key, time, value)                                               \
    WASMILL_RT_EMIT(out, WASMILL_RT_KEY | WASMILL_RT_TIME, key, time, NULL, value)

// How a record differs from the input that it answers. All zeros is no difference, and no headers.
typedef struct {
    wasmill_str key;            // sets the key, unless its `data` is NULL
    const int64_t *time;        // sets the timestamp, unless it is NULL
    bool clear_key, clear_time; // inherit none
    wasmill_headers headers;
} wasmill_options;

// wasmill_emit_with(out, &options, value) and wasmill_emit_null(out, &options or NULL).
#define wasmill_emit_with(out, ...) WASMILL_RT_EMIT(out, 0, wasmill_cstr(""), 0, __VA_ARGS__)
#define wasmill_emit_null(out, ...)                                                                \
    wasmill_rt_emit_with((out)->tag, WASMILL_RT_NULL, __VA_ARGS__, wasmill_cstr(""))

// Adds a named output, as the variable `FUNCTION_NAME`. Put it above the function.
#define WASMILL_OUTPUT(function, name, type)                                                       \
    static wasmill_out_##type function##_##name[1] = {{WASMILL_RT_NO_OUTPUT}};                     \
    WASMILL_RT_SET_UP(function, output_##function##_##name) {                                      \
        static wasmill_rt_output wasmill_rt_new = {#name, #type, &function##_##name->tag, NULL};   \
        WASMILL_RT_LINK(wasmill_rt_output, wasmill_rt_self->outputs, &wasmill_rt_new);             \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

static inline char *wasmill_rt_put_len(char *to, size_t len) {
    uint32_t number = (uint32_t)len;
    return wasmill_rt_put(to, &number, 4);
}

// Adds the attributes of the reply's last frame.
static inline void wasmill_rt_write_headers(wasmill_headers headers) {
    size_t start = wasmill_rt.reply.len;
    wasmill_rt_extend_reply(4);
    for (size_t i = 0; i < headers.len; i++) {
        wasmill_str name = headers.items[i].name, value = headers.items[i].value;
        uint64_t size = name.len + (value.data ? 4 + (uint64_t)value.len : 0);
        char *to = wasmill_rt_extend_reply(5 + size);
        *to = value.data ? WASMILL_RT_HEADER : WASMILL_RT_NULL_HEADER;
        to = wasmill_rt_put_len(to + 1, (size_t)size);
        if (value.data) to = wasmill_rt_put_len(to, name.len);
        to = wasmill_rt_put(to, name.data, name.len);
        if (value.data) wasmill_rt_put(to, value.data, value.len);
    }
    wasmill_rt_put_len(wasmill_rt.reply.data + start, wasmill_rt.reply.len - start - 4);
}

static inline void wasmill_rt_emit_with(uint8_t tag, int flags, const wasmill_options *options,
                                        wasmill_str value) {
    wasmill_str key = wasmill_cstr("");
    int64_t time = 0;
    if (options) {
        if (options->key.data) key = options->key;
        if (options->time) time = *options->time;
        flags |= options->key.data ? WASMILL_RT_KEY : options->clear_key * WASMILL_RT_CLEAR_KEY;
        flags |= options->time ? WASMILL_RT_TIME : options->clear_time * WASMILL_RT_CLEAR_TIME;
        flags |= options->headers.len ? WASMILL_RT_ATTRS : 0;
    }
    wasmill_rt_write(wasmill_rt.cursor, tag, flags, key, time, value);
    if (flags & WASMILL_RT_ATTRS) wasmill_rt_write_headers(options->headers);
}

// An output has a type for each value type, so that the compiler checks what is emitted.
#ifdef __cplusplus
#define WASMILL_RT_EMITTER(type) wasmill_rt_emit
#define WASMILL_RT_EMIT(out, ...) wasmill_rt_emit(out, __VA_ARGS__)
#else
#define WASMILL_RT_EMITTER(type) wasmill_rt_emit_##type
#define WASMILL_RT_EMIT(out, ...)                                                                  \
    _Generic((out),                                                                                \
        wasmill_out_text *: wasmill_rt_emit_text,                                                  \
        wasmill_out_json *: wasmill_rt_emit_json,                                                  \
        wasmill_out_bytes *: wasmill_rt_emit_bytes,                                                \
        wasmill_out_i64 *: wasmill_rt_emit_i64,                                                    \
        wasmill_out_f64 *: wasmill_rt_emit_f64)(out, __VA_ARGS__)
#endif

#define WASMILL_RT_OUT(type, value_type, encoded)                                                  \
    typedef struct wasmill_out_##type {                                                            \
        uint8_t tag;                                                                               \
    } wasmill_out_##type;                                                                          \
    WASMILL_RT_HOT void WASMILL_RT_EMITTER(type)(                                                  \
        wasmill_out_##type * out, int flags, wasmill_rt_string key, int64_t time,                  \
        const wasmill_options *options, value_type value) {                                        \
        if (options) wasmill_rt_emit_with(out->tag, flags, options, encoded);                      \
        else                                                                                       \
            wasmill_rt_write(wasmill_rt.cursor, out->tag, flags, wasmill_rt_str(key), time,        \
                             encoded);                                                             \
    }
WASMILL_RT_OUT(text, wasmill_rt_string, wasmill_rt_str(value))
WASMILL_RT_OUT(json, wasmill_rt_string, wasmill_rt_str(value))
WASMILL_RT_OUT(bytes, wasmill_rt_string, wasmill_rt_str(value))
WASMILL_RT_OUT(i64, int64_t, wasmill_slice(&value, 8))
WASMILL_RT_OUT(f64, double, wasmill_slice(&value, 8))

#endif
