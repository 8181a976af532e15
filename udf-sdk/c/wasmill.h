// Wasmill functions in C11 and C++17. Include this header in any number of source files.
//
//     static wasmill_status length(wasmill_str line, wasmill_out_i64 *out) {
//         if (line.len == 0) return wasmill_error("the line is empty");
//         wasmill_emit(out, (int64_t)line.len);
//         return WASMILL_OK;
//     }
//     WASMILL_FLAT_MAP(length, text, i64);
//
// The interface comes first. Names that start with `wasmill_rt_` or `WASMILL_RT_` are private.

#ifndef WASMILL_H
#define WASMILL_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#include <string_view>
#define WASMILL_RT_EXTERN extern "C"
#else
#define WASMILL_RT_EXTERN extern
#endif

#define WASMILL_RT_PRINTF(at) __attribute__((format(printf, at, at + 1)))
#define WASMILL_RT_HOT static inline __attribute__((always_inline))
#define WASMILL_RT_COLD static __attribute__((cold, noinline, unused))

// ---- Values ------------------------------------------------------------------------------------

// A borrowed run of bytes, with no NUL at its end. Print one with "%.*s" and WASMILL_ARG.
typedef struct wasmill_str {
    const char *data;
    size_t len;
#ifdef __cplusplus
    operator std::string_view() const { return {data, len}; }
#endif
} wasmill_str;

// It evaluates `str` twice.
#define WASMILL_ARG(str) (int)(str).len, (str).data

// These borrow their argument.
static inline wasmill_str wasmill_slice(const void *data, size_t len);
static inline wasmill_str wasmill_cstr(const char *text);

// These give memory that is freed after the record, or after `open`. They never return NULL.
static inline void *wasmill_alloc(size_t size);
static inline wasmill_str wasmill_copy(const void *data, size_t len); // adds a NUL past `len`
static inline wasmill_str wasmill_format(const char *format, ...) WASMILL_RT_PRINTF(1); // likewise

// ---- Errors and logs ---------------------------------------------------------------------------

typedef enum { WASMILL_OK, WASMILL_RT_FAILED } wasmill_status;

// Return this to fail the record in hand, and take back what was emitted or changed for it.
static inline wasmill_status wasmill_error(const char *format, ...) WASMILL_RT_PRINTF(1)
    __attribute__((warn_unused_result));

typedef enum { WASMILL_DEBUG, WASMILL_INFO, WASMILL_WARNING, WASMILL_ERROR } wasmill_level;

// Writes one line to the job's log.
static inline void wasmill_log(wasmill_level level, const char *format, ...) WASMILL_RT_PRINTF(2);

// ---- Declaring functions -----------------------------------------------------------------------
//
// A type is `text`, `json` or `bytes` (a wasmill_str), `i64` (an int64_t) or `f64` (a double).

// Exports `wasmill_status function(INPUT value, wasmill_out_OUTPUT *out)`.
#define WASMILL_FLAT_MAP(function, input, output)                                                  \
    static wasmill_status wasmill_rt_step_##function(wasmill_rt_value *, wasmill_rt_value);        \
    WASMILL_RT_DECLARE(function, flat_map, WASMILL_RT_IS_NUMBER_##input, #input, #output)          \
    static wasmill_status wasmill_rt_step_##function(wasmill_rt_value *wasmill_rt_none,            \
                                                     wasmill_rt_value wasmill_rt_next) {           \
        wasmill_status (*wasmill_rt_typed)(wasmill_rt_##input, wasmill_out_##output *) = function; \
        wasmill_out_##output wasmill_rt_main = {0};                                                \
        (void)wasmill_rt_none;                                                                     \
        return wasmill_rt_typed(wasmill_rt_next.as_##input, &wasmill_rt_main);                     \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// Exports `wasmill_status function(TYPE *total, TYPE next)`, which folds `next` into `*total`.
// Do not write to a string's bytes: point `*total` at the new value, which the SDK then copies.
#define WASMILL_REDUCE(function, type)                                                             \
    static wasmill_status wasmill_rt_step_##function(wasmill_rt_value *, wasmill_rt_value);        \
    WASMILL_RT_DECLARE(function, reduce, WASMILL_RT_IS_NUMBER_##type, #type, #type)                \
    static wasmill_status wasmill_rt_step_##function(wasmill_rt_value *wasmill_rt_total,           \
                                                     wasmill_rt_value wasmill_rt_next) {           \
        wasmill_status (*wasmill_rt_typed)(wasmill_rt_##type *, wasmill_rt_##type) = function;     \
        return wasmill_rt_typed(&wasmill_rt_total->as_##type, wasmill_rt_next.as_##type);          \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// Says that neither the grouping nor the order of records changes the result of a reduce.
#define WASMILL_ASSOCIATIVE(function)                                                              \
    WASMILL_RT_ENTRY(function);                                                                    \
    WASMILL_RT_AT_START(associative_##function) { wasmill_rt_fn_##function.associative = true; }   \
    WASMILL_RT_ENTRY(function)

// Runs `wasmill_status hook(wasmill_config *config)` in each instance, before its first record.
#define WASMILL_OPEN(function, hook)                                                               \
    WASMILL_RT_ENTRY(function);                                                                    \
    WASMILL_RT_AT_START(open_##function) { wasmill_rt_fn_##function.open = hook; }                 \
    WASMILL_RT_ENTRY(function)

// Gives a flat_map a named output, as the variable `FUNCTION_NAME`. Put it above the function.
#define WASMILL_OUTPUT(function, name, type)                                                       \
    WASMILL_RT_ENTRY(function);                                                                    \
    static wasmill_out_##type function##_##name[1] = {{WASMILL_RT_NO_OUTPUT}};                     \
    WASMILL_RT_AT_START(output_##function##_##name) {                                              \
        static wasmill_rt_output wasmill_rt_new = {#name, #type, &function##_##name->tag, NULL};   \
        wasmill_rt_output **wasmill_rt_end = &wasmill_rt_fn_##function.outputs;                    \
        while (*wasmill_rt_end) wasmill_rt_end = &(*wasmill_rt_end)->next;                         \
        *wasmill_rt_end = &wasmill_rt_new;                                                         \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// ---- Reading and emitting records --------------------------------------------------------------

// The key of the record in hand. Its `data` is NULL if it has none.
static inline wasmill_str wasmill_key(void);

// Stores the timestamp of the record in hand, in epoch milliseconds. False if it has none.
static inline bool wasmill_time(int64_t *time);

// Each copies a record to `out`, which is a `wasmill_out_TYPE *`. The record inherits the key and
// timestamp that it does not set. In C++, a string is anything that converts to std::string_view.
#define wasmill_emit(out, value) WASMILL_RT_EMIT(out, 0, wasmill_cstr(""), 0, value)
#define wasmill_emit_keyed(out, key, value) WASMILL_RT_EMIT(out, WASMILL_RT_KEY, key, 0, value)
#define wasmill_emit_at(out, time, value)                                                          \
    WASMILL_RT_EMIT(out, WASMILL_RT_TIME, wasmill_cstr(""), time, value)
#define wasmill_emit_keyed_at(out, key, time, value)                                               \
    WASMILL_RT_EMIT(out, WASMILL_RT_KEY | WASMILL_RT_TIME, key, time, value)

// ---- Config and files, in an `open` hook -------------------------------------------------------
//
// Once the hook returns, the job is refused if a value had the wrong type, a file was missing, or
// the config has a key that the hook did not ask for. Strings end in NUL and are yours to keep.

typedef struct wasmill_config wasmill_config;

static inline bool wasmill_config_has(wasmill_config *config, const char *key);
static inline bool wasmill_config_bool(wasmill_config *config, const char *key, bool absent);
static inline int64_t wasmill_config_i64(wasmill_config *config, const char *key, int64_t absent);
static inline double wasmill_config_f64(wasmill_config *config, const char *key, double absent);
static inline const char *wasmill_config_text(wasmill_config *config, const char *key,
                                              const char *absent);
// Any value, such as an array or a table, as JSON.
static inline const char *wasmill_config_json(wasmill_config *config, const char *key,
                                              const char *absent);
// One of the module's `files`.
static inline wasmill_str wasmill_file(wasmill_config *config, const char *name);

// ==== Implementation ============================================================================

enum { WASMILL_RT_KEY = 1, WASMILL_RT_NULL = 2, WASMILL_RT_TIME = 4, WASMILL_RT_ATTRS = 8 };
enum { WASMILL_RT_OPEN = 0, WASMILL_RT_SCAN = 2 };
enum {
    WASMILL_RT_RECORD = 0,
    WASMILL_RT_STATE = 80,
    WASMILL_RT_MERGE = 81,
    WASMILL_RT_ERROR = 84,
    WASMILL_RT_CONFIG = 96,
    WASMILL_RT_FILE = 97,
    WASMILL_RT_REPLY_LIMIT = 98,
    WASMILL_RT_NO_OUTPUT = 255, // the host refuses it, so no function can use another's output
};
enum { WASMILL_RT_HEADER = 12, WASMILL_RT_MESSAGE = 8192 };

typedef wasmill_str wasmill_rt_text, wasmill_rt_json, wasmill_rt_bytes;
typedef int64_t wasmill_rt_i64;
typedef double wasmill_rt_f64;
#define WASMILL_RT_IS_NUMBER_text false
#define WASMILL_RT_IS_NUMBER_json false
#define WASMILL_RT_IS_NUMBER_bytes false
#define WASMILL_RT_IS_NUMBER_i64 true
#define WASMILL_RT_IS_NUMBER_f64 true

typedef union {
    int64_t as_i64;
    double as_f64;
    wasmill_str as_text, as_json, as_bytes;
} wasmill_rt_value;

typedef wasmill_status wasmill_rt_step(wasmill_rt_value *total, wasmill_rt_value next);

typedef struct wasmill_rt_output {
    const char *name, *type;
    uint8_t *tag;
    struct wasmill_rt_output *next;
} wasmill_rt_output;

typedef struct wasmill_rt_function {
    const char *name, *kind, *input, *output;
    void (*run)(uint32_t op, wasmill_str input);
    wasmill_status (*open)(wasmill_config *config);
    bool associative;
    wasmill_rt_output *outputs;
    struct wasmill_rt_function *next;
} wasmill_rt_function;

typedef struct {
    char *data;
    size_t len, capacity;
} wasmill_rt_buffer;

// The start of a block of scratch memory.
typedef union wasmill_rt_block {
    union wasmill_rt_block *older;
    max_align_t alignment;
} wasmill_rt_block;

typedef struct {
    wasmill_rt_function *functions;
    char *input;
    const char *frame;        // the input frame in hand
    volatile uint32_t cursor; // its index; volatile, as the host reads it after a trap
    wasmill_rt_buffer reply, total, scratch;
    size_t reply_limit; // 0 until the function is open
    char error[WASMILL_RT_MESSAGE];
} wasmill_rt_guest;

// Weak, so that all source files share one.
WASMILL_RT_EXTERN wasmill_rt_guest wasmill_rt;
__attribute__((weak)) wasmill_rt_guest wasmill_rt;

// An entry is a global, so that a misspelled or repeated function is an error at link time.
#define WASMILL_RT_ENTRY(function) WASMILL_RT_EXTERN wasmill_rt_function wasmill_rt_fn_##function
#define WASMILL_RT_AT_START(name)                                                                  \
    __attribute__((constructor)) static void wasmill_rt_start_##name(void)
#define WASMILL_RT_DECLARE(function, kind, is_number, input, output)                               \
    static void wasmill_rt_run_##function(uint32_t op, wasmill_str frames) {                       \
        wasmill_rt_##kind(op, frames, is_number, wasmill_rt_step_##function);                      \
    }                                                                                              \
    WASMILL_RT_ENTRY(function);                                                                    \
    wasmill_rt_function wasmill_rt_fn_##function = {                                               \
        #function, #kind, input, output, wasmill_rt_run_##function, NULL, false, NULL, NULL};      \
    WASMILL_RT_AT_START(function_##function) {                                                     \
        wasmill_rt_function **end = &wasmill_rt.functions;                                         \
        while (*end) end = &(*end)->next;                                                          \
        *end = &wasmill_rt_fn_##function;                                                          \
    }

// ---- The host ----------------------------------------------------------------------------------

#ifdef __wasm__
#define WASMILL_RT_IMPORT(name)                                                                    \
    WASMILL_RT_EXTERN __attribute__((import_module("wasmill"), import_name(name)))
WASMILL_RT_IMPORT("log")
void wasmill_rt_host_log(int level, const char *text, size_t len);
WASMILL_RT_IMPORT("fail")
__attribute__((noreturn)) void wasmill_rt_host_fail(const char *text, size_t len);
#else
static inline void wasmill_rt_host_log(int level, const char *text, size_t len) {
    fprintf(stderr, "level %d: %.*s\n", level, (int)len, text);
}
__attribute__((noreturn)) static inline void wasmill_rt_host_fail(const char *text, size_t len) {
    wasmill_rt_host_log(WASMILL_ERROR, text, len);
    abort();
}
#endif

// Formats the arguments after `format` into the array `text`.
#define WASMILL_RT_PRINT(text, format)                                                             \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        if (vsnprintf(text, sizeof text, format, args) < 0) text[0] = 0;                           \
        va_end(args);                                                                              \
    } while (0)

WASMILL_RT_PRINTF(1)
__attribute__((noreturn)) WASMILL_RT_COLD void wasmill_rt_fail(const char *format, ...) {
    char text[WASMILL_RT_MESSAGE];
    WASMILL_RT_PRINT(text, format);
    wasmill_rt_host_fail(text, strlen(text));
}

static inline void wasmill_log(wasmill_level level, const char *format, ...) {
    char text[WASMILL_RT_MESSAGE];
    WASMILL_RT_PRINT(text, format);
    wasmill_rt_host_log((int)level, text, strlen(text));
}

static inline wasmill_status wasmill_error(const char *format, ...) {
    WASMILL_RT_PRINT(wasmill_rt.error, format);
    return WASMILL_RT_FAILED;
}

// ---- Memory ------------------------------------------------------------------------------------

static inline wasmill_str wasmill_slice(const void *data, size_t len) {
    wasmill_str str = {(const char *)data, len};
    return str;
}

static inline wasmill_str wasmill_cstr(const char *text) {
    return wasmill_slice(text, strlen(text));
}

static inline char *wasmill_rt_realloc(char *old, uint64_t size) {
    char *memory = size <= PTRDIFF_MAX ? (char *)realloc(old, size ? (size_t)size : 1) : NULL;
    if (!memory) wasmill_rt_fail("out of memory for %llu bytes", (unsigned long long)size);
    return memory;
}

// Zig's malloc rounds a size and its own header up to a power of two, so stay just under one.
enum { WASMILL_RT_SLACK = 64 };
static inline uint64_t wasmill_rt_capacity(uint64_t size) {
    uint64_t power = 4096;
    while (power - WASMILL_RT_SLACK < size && power < UINT32_MAX) power *= 2;
    return power - WASMILL_RT_SLACK < size ? size : power - WASMILL_RT_SLACK;
}

// A `memory.copy` is a call out of the guest, which costs more than the rest of emitting a short
// string. So those are moved in a few blocks that may overlap. Returns the end of the copy.
WASMILL_RT_HOT char *wasmill_rt_put(char *to, const void *bytes, size_t len) {
    const char *from = (const char *)bytes;
    if (len >= 4 && len <= 16) {
        size_t inset = len / 8 * 4;
        memcpy(to, from, 4);
        memcpy(to + inset, from + inset, 4);
        memcpy(to + len - 4 - inset, from + len - 4 - inset, 4);
        memcpy(to + len - 4, from + len - 4, 4);
    } else if (len > 32) {
        memcpy(to, from, len);
    } else if (len > 16) {
        memcpy(to, from, 16);
        memcpy(to + len - 16, from + len - 16, 16);
    } else if (len > 0) {
        to[0] = from[0];
        to[len / 2] = from[len / 2];
        to[len - 1] = from[len - 1];
    }
    return to + len;
}

// In native tests, AddressSanitizer is told which scratch memory is in use.
#ifdef ASAN_POISON_MEMORY_REGION
#define WASMILL_RT_POISON ASAN_POISON_MEMORY_REGION
#define WASMILL_RT_UNPOISON ASAN_UNPOISON_MEMORY_REGION
#else
#define WASMILL_RT_POISON(memory, size)
#define WASMILL_RT_UNPOISON(memory, size)
#endif

WASMILL_RT_COLD void wasmill_rt_add_block(size_t size) {
    wasmill_rt_buffer *scratch = &wasmill_rt.scratch;
    size_t least = size > scratch->capacity ? size : scratch->capacity;
    if (least > PTRDIFF_MAX) wasmill_rt_fail("out of memory for %zu bytes", size);
    uint64_t capacity = wasmill_rt_capacity((uint64_t)least + sizeof(wasmill_rt_block));
    char *data = wasmill_rt_realloc(NULL, capacity);
    ((wasmill_rt_block *)data)->older = (wasmill_rt_block *)scratch->data;
    scratch->data = data;
    scratch->len = sizeof(wasmill_rt_block);
    scratch->capacity = (size_t)capacity;
    WASMILL_RT_POISON(data + scratch->len, scratch->capacity - scratch->len);
}

static inline void *wasmill_alloc(size_t size) {
    wasmill_rt_buffer *scratch = &wasmill_rt.scratch;
    if (size >= scratch->capacity - scratch->len) wasmill_rt_add_block(size);
    char *memory = scratch->data + scratch->len;
    size_t align = __alignof__(max_align_t);
    scratch->len += (size + align - 1) / align * align;
    WASMILL_RT_UNPOISON(memory, size);
    return memory;
}

// Frees all scratch memory, but keeps the newest and largest block for the next record.
WASMILL_RT_HOT void wasmill_rt_reset_scratch(void) {
    if (wasmill_rt.scratch.len <= sizeof(wasmill_rt_block)) return;
    wasmill_rt.scratch.len = sizeof(wasmill_rt_block);
    wasmill_rt_block *newest = (wasmill_rt_block *)wasmill_rt.scratch.data;
    WASMILL_RT_POISON(newest + 1, wasmill_rt.scratch.capacity - sizeof *newest);
    while (newest->older) {
        wasmill_rt_block *block = newest->older;
        newest->older = block->older;
        free(block);
    }
}

static inline wasmill_str wasmill_copy(const void *data, size_t len) {
    char *copy = (char *)wasmill_alloc(len + 1);
    *wasmill_rt_put(copy, data, len) = 0;
    return wasmill_slice(copy, len);
}

static inline wasmill_str wasmill_format(const char *format, ...) {
    char brief[256];
    va_list args;
    va_start(args, format);
    int len = vsnprintf(brief, sizeof brief, format, args);
    va_end(args);
    if (len < 0) wasmill_rt_fail("cannot format \"%s\": %s", format, strerror(errno));
    if ((size_t)len < sizeof brief) return wasmill_copy(brief, (size_t)len);
    char *text = (char *)wasmill_alloc((size_t)len + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return wasmill_slice(text, (size_t)len);
}

// A copy that is never freed.
static inline char *wasmill_rt_keep(wasmill_str str) {
    char *copy = wasmill_rt_realloc(NULL, (uint64_t)str.len + 1);
    *wasmill_rt_put(copy, str.data, str.len) = 0;
    return copy;
}

// ---- Frames ------------------------------------------------------------------------------------

typedef struct {
    uint8_t tag, flags;
    wasmill_str key, value;
    const char *end;
} wasmill_rt_frame;

WASMILL_RT_HOT uint32_t wasmill_rt_u32(const char *at) {
    uint32_t number;
    memcpy(&number, at, 4);
    return number;
}

WASMILL_RT_HOT wasmill_rt_frame wasmill_rt_read(const char *at) {
    wasmill_rt_frame frame;
    frame.tag = (uint8_t)at[0];
    frame.flags = (uint8_t)at[1];
    const char *key = at + WASMILL_RT_HEADER + (frame.flags & WASMILL_RT_TIME ? 8 : 0);
    frame.key = wasmill_slice(key, wasmill_rt_u32(at + 4));
    frame.value = wasmill_slice(key + frame.key.len, wasmill_rt_u32(at + 8));
    frame.end = frame.value.data + frame.value.len;
    if (frame.flags & WASMILL_RT_ATTRS) frame.end += 4 + wasmill_rt_u32(frame.end);
    return frame;
}

static inline wasmill_str wasmill_key(void) {
    bool has_key = wasmill_rt.frame && wasmill_rt.frame[1] & WASMILL_RT_KEY;
    return has_key ? wasmill_rt_read(wasmill_rt.frame).key : wasmill_slice(NULL, 0);
}

static inline bool wasmill_time(int64_t *time) {
    bool has_time = wasmill_rt.frame && wasmill_rt.frame[1] & WASMILL_RT_TIME;
    if (has_time) memcpy(time, wasmill_rt.frame + WASMILL_RT_HEADER, 8);
    return has_time;
}

// The capacity never passes the limit, so that one check for room covers both.
WASMILL_RT_COLD void wasmill_rt_grow_reply(uint64_t more) {
    wasmill_rt_buffer *reply = &wasmill_rt.reply;
    size_t limit = wasmill_rt.reply_limit ? wasmill_rt.reply_limit : PTRDIFF_MAX;
    if (more > limit - reply->len) {
        bool whole = limit % (1 << 20) == 0;
        wasmill_rt_fail("the record's output passed the `max_output` limit of %zu%s",
                        whole ? limit >> 20 : limit, whole ? "MiB" : " bytes");
    }
    uint64_t capacity = wasmill_rt_capacity(reply->len + more);
    reply->capacity = capacity + WASMILL_RT_SLACK < limit ? (size_t)capacity : limit;
    reply->data = wasmill_rt_realloc(reply->data, reply->capacity);
}

WASMILL_RT_HOT void wasmill_rt_write(uint32_t input, uint8_t tag, int flags, wasmill_str key,
                                     int64_t time, wasmill_str value) {
    wasmill_rt_buffer *reply = &wasmill_rt.reply;
    size_t time_len = flags & WASMILL_RT_TIME ? 8 : 0;
    uint64_t size = (uint64_t)key.len + value.len + time_len + WASMILL_RT_HEADER;
    if (size > reply->capacity - reply->len) wasmill_rt_grow_reply(size);
    char *to = reply->data + reply->len;
    reply->len += (size_t)size;
    uint32_t head = tag | (uint32_t)flags << 8 | input << 16;
    uint32_t key_len = (uint32_t)key.len, value_len = (uint32_t)value.len;
    memcpy(to, &head, 4);
    memcpy(to + 4, &key_len, 4);
    memcpy(to + 8, &value_len, 4);
    to += WASMILL_RT_HEADER;
    if (time_len) memcpy(to, &time, 8);
    to = wasmill_rt_put(to + time_len, key.data, key.len);
    if (__builtin_constant_p(value.len) && value.len == 8) memcpy(to, value.data, 8);
    else wasmill_rt_put(to, value.data, value.len);
}

WASMILL_RT_HOT void wasmill_rt_answer(uint32_t input, uint8_t tag, wasmill_str value) {
    wasmill_rt_write(input, tag, 0, wasmill_cstr(""), 0, value);
}

WASMILL_RT_COLD void wasmill_rt_answer_error(uint32_t input) {
    const char *reason = wasmill_rt.error[0] ? wasmill_rt.error : "the function failed";
    wasmill_rt_answer(input, WASMILL_RT_ERROR, wasmill_cstr(reason));
    wasmill_rt.error[0] = 0;
}

// An output has a type for each value type, so that the compiler checks what is emitted.
#ifdef __cplusplus
#define WASMILL_RT_STR std::string_view
#define WASMILL_RT_BYTES(str) wasmill_slice((str).data(), (str).size())
#define WASMILL_RT_EMITTER(type) wasmill_rt_emit
#define WASMILL_RT_EMIT(out, ...) wasmill_rt_emit(out, __VA_ARGS__)
#else
#define WASMILL_RT_STR wasmill_str
#define WASMILL_RT_BYTES(str) (str)
#define WASMILL_RT_EMITTER(type) wasmill_rt_emit_##type
#define WASMILL_RT_EMIT(out, ...)                                                                  \
    _Generic((out),                                                                                \
        wasmill_out_text *: wasmill_rt_emit_text,                                                  \
        wasmill_out_json *: wasmill_rt_emit_json,                                                  \
        wasmill_out_bytes *: wasmill_rt_emit_bytes,                                                \
        wasmill_out_i64 *: wasmill_rt_emit_i64,                                                    \
        wasmill_out_f64 *: wasmill_rt_emit_f64)(out, __VA_ARGS__)
#endif

#define WASMILL_RT_OUT(out_type, emitter, value_type, bytes)                                       \
    typedef struct out_type {                                                                      \
        uint8_t tag;                                                                               \
    } out_type;                                                                                    \
    WASMILL_RT_HOT void emitter(out_type *out, int flags, WASMILL_RT_STR key, int64_t time,        \
                                value_type value) {                                                \
        wasmill_rt_write(wasmill_rt.cursor, out->tag, flags, WASMILL_RT_BYTES(key), time, bytes);  \
    }
WASMILL_RT_OUT(wasmill_out_text, WASMILL_RT_EMITTER(text), WASMILL_RT_STR, WASMILL_RT_BYTES(value))
WASMILL_RT_OUT(wasmill_out_json, WASMILL_RT_EMITTER(json), WASMILL_RT_STR, WASMILL_RT_BYTES(value))
WASMILL_RT_OUT(wasmill_out_bytes, WASMILL_RT_EMITTER(bytes), WASMILL_RT_STR,
               WASMILL_RT_BYTES(value))
WASMILL_RT_OUT(wasmill_out_i64, WASMILL_RT_EMITTER(i64), int64_t, wasmill_slice(&value, 8))
WASMILL_RT_OUT(wasmill_out_f64, WASMILL_RT_EMITTER(f64), double, wasmill_slice(&value, 8))

// ---- Calls. These are inlined into each function's own loop. -----------------------------------

WASMILL_RT_HOT wasmill_status wasmill_rt_decode(wasmill_rt_frame frame, bool is_number,
                                                wasmill_rt_value *value) {
    if (frame.flags & WASMILL_RT_NULL) return wasmill_error("the value is null");
    if (is_number && frame.value.len != 8) return wasmill_error("the value is not a number");
    if (is_number) memcpy(value, frame.value.data, 8);
    else value->as_bytes = frame.value;
    return WASMILL_OK;
}

WASMILL_RT_HOT void wasmill_rt_flat_map(uint32_t op, wasmill_str input, bool is_number,
                                        wasmill_rt_step *step) {
    (void)op;
    const char *at = input.data, *end = at + input.len;
    for (uint32_t index = 0; at < end; index++) {
        wasmill_rt_frame frame = wasmill_rt_read(at);
        wasmill_rt.frame = at;
        at = frame.end;
        if (frame.tag != WASMILL_RT_RECORD) continue;
        wasmill_rt.cursor = index;
        size_t start = wasmill_rt.reply.len;
        wasmill_rt_value value = {0};
        if (wasmill_rt_decode(frame, is_number, &value) || step(NULL, value)) {
            wasmill_rt.reply.len = start;
            wasmill_rt_answer_error(index);
        }
        wasmill_rt_reset_scratch();
    }
}

// Copies a string accumulator out of memory that is the function's. It may be part of the last
// copy.
static inline wasmill_str wasmill_rt_keep_total(wasmill_str str) {
    wasmill_rt_buffer *total = &wasmill_rt.total;
    if (str.len > total->capacity || !total->data) {
        uint64_t capacity = wasmill_rt_capacity(str.len);
        total->data = wasmill_rt_realloc(total->data, capacity);
        total->capacity = (size_t)capacity;
    }
    if (str.len && str.data != total->data) memmove(total->data, str.data, str.len);
    return wasmill_slice(total->data, str.len);
}

WASMILL_RT_HOT void wasmill_rt_answer_state(uint32_t input, bool is_number,
                                            wasmill_rt_value total) {
    wasmill_rt_answer(input, WASMILL_RT_STATE,
                      is_number ? wasmill_slice(&total, 8) : total.as_bytes);
}

WASMILL_RT_HOT void wasmill_rt_reduce(uint32_t op, wasmill_str input, bool is_number,
                                      wasmill_rt_step *step) {
    wasmill_rt_value total = {0};
    bool has_total = false, is_readable = true;
    bool is_unsent = false; // whether the reply lacks the total, which is that after input `last`
    uint32_t last = 0;
    const char *at = input.data, *end = at + input.len;
    for (uint32_t index = 0; at < end; index++) {
        wasmill_rt_frame frame = wasmill_rt_read(at);
        wasmill_rt.frame = at;
        at = frame.end;
        if (frame.tag == WASMILL_RT_STATE) {
            if (is_unsent) wasmill_rt_answer_state(last, is_number, total);
            is_unsent = false;
            has_total = !(frame.flags & WASMILL_RT_NULL);
            is_readable = !has_total || !wasmill_rt_decode(frame, is_number, &total);
        }
        if (frame.tag != WASMILL_RT_RECORD && frame.tag != WASMILL_RT_MERGE) continue;
        wasmill_rt.cursor = index;
        wasmill_rt_value next = {0}, folded = total;
        wasmill_status status =
            is_readable ? wasmill_rt_decode(frame, is_number, &next)
                        : wasmill_error("the key's state does not have the function's type");
        if (status || (has_total && step(&folded, next))) {
            if (is_unsent) wasmill_rt_answer_state(last, is_number, total);
            is_unsent = false;
            wasmill_rt_answer_error(index);
        } else {
            if (has_total && !is_number) folded.as_bytes = wasmill_rt_keep_total(folded.as_bytes);
            total = has_total ? folded : next;
            has_total = true;
            last = index;
            is_unsent = op != WASMILL_RT_SCAN;
            if (!is_unsent) wasmill_rt_answer_state(index, is_number, total);
        }
        wasmill_rt_reset_scratch();
    }
    if (is_unsent) wasmill_rt_answer_state(last, is_number, total);
}

// ---- Config ------------------------------------------------------------------------------------

typedef struct wasmill_rt_member {
    wasmill_str key, json;
    bool is_known;
    struct wasmill_rt_member *next;
} wasmill_rt_member;

struct wasmill_config {
    wasmill_str frames;
    wasmill_rt_member *members;
    const char *error; // the first
};

static inline bool wasmill_rt_equal(wasmill_str str, const char *text) {
    return str.len == strlen(text) && memcmp(str.data, text, str.len) == 0;
}

// The JSON below ends in NUL, where every loop stops. The host wrote it, so it is not validated.
static inline const char *wasmill_rt_skip_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

static inline const char *wasmill_rt_skip_value(const char *at) {
    if (!*at || !strchr("\"[{", *at)) return at + strcspn(at, ",}] \t\r\n");
    size_t depth = 0;
    bool is_quoted = false;
    do {
        char byte = *at++;
        if (byte == '"') is_quoted = !is_quoted;
        else if (is_quoted) at += byte == '\\' && *at;
        else if (byte == '[' || byte == '{') depth++;
        else if (byte == ']' || byte == '}') depth--;
    } while (*at && (is_quoted || depth));
    return at;
}

// Reads the digits of a `\u` escape.
static inline uint32_t wasmill_rt_hex(const char **at, const char *end) {
    char digits[5] = {0};
    for (int i = 0; i < 4 && *at < end; i++) digits[i] = *(*at)++;
    return (uint32_t)strtoul(digits, NULL, 16) & 0xFFFF;
}

static inline char *wasmill_rt_put_utf8(char *to, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(more ? 0xFF80u >> more | code >> 6 * more : code);
    while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return to;
}

// The text of a JSON string, which is never longer than its source, in scratch memory.
static inline wasmill_str wasmill_rt_unquote(wasmill_str json) {
    static const char escapes[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    char *text = (char *)wasmill_alloc(json.len), *to = text;
    for (const char *at = json.data + 1, *end = json.data + json.len - 1; at < end;) {
        char byte = *at++;
        if (byte != '\\') {
            *to++ = byte;
        } else if ((byte = *at++) != 'u') {
            const char *known = strchr(escapes, byte);
            *to++ = known ? meanings[known - escapes] : byte;
        } else {
            uint32_t code = wasmill_rt_hex(&at, end);
            if (code >> 10 == 0xD800 >> 10 && end - at >= 6 && at[0] == '\\' && at[1] == 'u') {
                at += 2;
                code = 0x10000 + ((code & 0x3FF) << 10 | (wasmill_rt_hex(&at, end) & 0x3FF));
            }
            to = wasmill_rt_put_utf8(to, code);
        }
    }
    return wasmill_slice(text, (size_t)(to - text));
}

// Splits a JSON object into its members. False if it is not one.
static inline bool wasmill_rt_parse(wasmill_str json, wasmill_rt_member **members) {
    const char *at = wasmill_rt_skip_space(wasmill_copy(json.data, json.len).data);
    if (*at != '{') return false;
    if (*wasmill_rt_skip_space(at + 1) == '}') return true;
    do {
        const char *key = wasmill_rt_skip_space(at + 1), *key_end = wasmill_rt_skip_value(key);
        at = wasmill_rt_skip_space(key_end);
        if (*key != '"' || *at != ':') return false;
        const char *value = wasmill_rt_skip_space(at + 1), *end = wasmill_rt_skip_value(value);
        wasmill_rt_member *member = (wasmill_rt_member *)wasmill_alloc(sizeof *member);
        member->key = wasmill_rt_unquote(wasmill_slice(key, (size_t)(key_end - key)));
        member->json = wasmill_slice(value, (size_t)(end - value));
        member->is_known = false;
        member->next = NULL;
        *members = member;
        members = &member->next;
        at = wasmill_rt_skip_space(end);
    } while (*at == ',');
    return *at == '}';
}

// The JSON for `key`, which is empty if that is absent or null.
static inline wasmill_str wasmill_rt_member_json(wasmill_config *config, const char *key) {
    for (wasmill_rt_member *member = config->members; member; member = member->next) {
        if (!wasmill_rt_equal(member->key, key)) continue;
        member->is_known = true;
        if (!wasmill_rt_equal(member->json, "null")) return member->json;
    }
    return wasmill_cstr("");
}

static inline void wasmill_rt_refuse(wasmill_config *config, const char *key,
                                     const char *expected) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    if (!json.len || config->error) return;
    config->error =
        wasmill_format("config: `%s` must be %s, not %.*s", key, expected, WASMILL_ARG(json)).data;
}

static inline bool wasmill_config_has(wasmill_config *config, const char *key) {
    return wasmill_rt_member_json(config, key).len > 0;
}

static inline bool wasmill_config_bool(wasmill_config *config, const char *key, bool absent) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    if (wasmill_rt_equal(json, "true")) return true;
    if (wasmill_rt_equal(json, "false")) return false;
    wasmill_rt_refuse(config, key, "true or false");
    return absent;
}

static inline int64_t wasmill_config_i64(wasmill_config *config, const char *key, int64_t absent) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    char *end;
    errno = 0;
    long long number = strtoll(json.data, &end, 10);
    if (json.len && end == json.data + json.len && !errno) return number;
    wasmill_rt_refuse(config, key, "an integer of 64 bits");
    return absent;
}

static inline double wasmill_config_f64(wasmill_config *config, const char *key, double absent) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    char *end;
    double number = strtod(json.data, &end);
    if (json.len && end == json.data + json.len && __builtin_isfinite(number)) return number;
    wasmill_rt_refuse(config, key, "a number");
    return absent;
}

static inline const char *wasmill_config_text(wasmill_config *config, const char *key,
                                              const char *absent) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    bool is_string = json.data[0] == '"';
    if (is_string) {
        wasmill_str text = wasmill_rt_unquote(json);
        if (!memchr(text.data, 0, text.len)) return wasmill_rt_keep(text);
    }
    wasmill_rt_refuse(config, key, is_string ? "a string without NUL" : "a string");
    return absent;
}

static inline const char *wasmill_config_json(wasmill_config *config, const char *key,
                                              const char *absent) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    return json.len ? wasmill_rt_keep(json) : absent;
}

// The value of the frame with this tag and key. Its `data` is NULL if there is none.
static inline wasmill_str wasmill_rt_find(wasmill_str frames, uint8_t tag, const char *key) {
    for (const char *at = frames.data; at < frames.data + frames.len;) {
        wasmill_rt_frame frame = wasmill_rt_read(at);
        if (frame.tag == tag && wasmill_rt_equal(frame.key, key)) return frame.value;
        at = frame.end;
    }
    return wasmill_slice(NULL, 0);
}

static inline wasmill_str wasmill_file(wasmill_config *config, const char *name) {
    wasmill_str file = wasmill_rt_find(config->frames, WASMILL_RT_FILE, name);
    if (!file.data && !config->error)
        config->error = wasmill_format("the module has no file `%s`; add it to `files`", name).data;
    return wasmill_slice(wasmill_rt_keep(file), file.len);
}

static inline wasmill_status wasmill_rt_configure(wasmill_status (*hook)(wasmill_config *),
                                                  wasmill_str frames) {
    wasmill_config config = {frames, NULL, NULL};
    wasmill_str json = wasmill_rt_find(frames, WASMILL_RT_CONFIG, "");
    if (json.len && !wasmill_rt_parse(json, &config.members))
        return wasmill_error("config: it is not a JSON object");
    wasmill_status status = hook(&config);
    if (config.error) return wasmill_error("%s", config.error);
    for (wasmill_rt_member *member = config.members; member && !status; member = member->next)
        if (!member->is_known)
            status = wasmill_error("config: unknown key `%.*s`", WASMILL_ARG(member->key));
    return status;
}

// ---- Exports -----------------------------------------------------------------------------------

static inline void wasmill_rt_open(wasmill_rt_function *function, wasmill_str frames) {
    uint8_t tag = 0;
    for (wasmill_rt_output *output = function->outputs; output; output = output->next)
        *output->tag = ++tag;
    wasmill_rt.frame = NULL;
    if (function->open && wasmill_rt_configure(function->open, frames)) wasmill_rt_answer_error(0);
    wasmill_rt_reset_scratch();
    wasmill_str limit = wasmill_rt_find(frames, WASMILL_RT_REPLY_LIMIT, "");
    uint64_t bytes = PTRDIFF_MAX;
    if (limit.len == 8) memcpy(&bytes, limit.data, 8);
    wasmill_rt.reply_limit = bytes < PTRDIFF_MAX ? (size_t)bytes : PTRDIFF_MAX;
}

static inline wasmill_str wasmill_rt_call(uint32_t number, uint32_t op, wasmill_str frames) {
    wasmill_rt_function *function = wasmill_rt.functions;
    while (function && number--) function = function->next;
    if (!function || op > WASMILL_RT_SCAN)
        wasmill_rt_fail("the host asked for an operation that this module does not have");
    wasmill_rt.reply.len = 0;
    if (op == WASMILL_RT_OPEN) wasmill_rt_open(function, frames);
    else function->run(op, frames);
    return wasmill_slice(wasmill_rt.reply.data, wasmill_rt.reply.len);
}

static inline void wasmill_rt_append(wasmill_str str) {
    wasmill_rt_buffer *reply = &wasmill_rt.reply;
    if (str.len > reply->capacity - reply->len) wasmill_rt_grow_reply(str.len);
    memcpy(reply->data + reply->len, str.data, str.len);
    reply->len += str.len;
}

static inline wasmill_str wasmill_rt_manifest(void) {
    wasmill_rt.reply.len = 0;
    wasmill_rt_append(wasmill_cstr("{\"abi\":1,\"functions\":["));
    for (wasmill_rt_function *fn = wasmill_rt.functions; fn; fn = fn->next) {
        wasmill_rt_append(wasmill_format(
            "{\"name\":\"%s\",\"kind\":\"%s\",\"input\":\"%s\",\"output\":\"%s\","
            "\"associative\":%s,\"outputs\":[",
            fn->name, fn->kind, fn->input, fn->output, fn->associative ? "true" : "false"));
        for (wasmill_rt_output *output = fn->outputs; output; output = output->next)
            wasmill_rt_append(wasmill_format("{\"name\":\"%s\",\"type\":\"%s\"}%s", output->name,
                                             output->type, output->next ? "," : ""));
        wasmill_rt_append(wasmill_cstr(fn->next ? "]}," : "]}"));
    }
    wasmill_rt_append(wasmill_cstr("]}"));
    return wasmill_slice(wasmill_rt.reply.data, wasmill_rt.reply.len);
}

#ifdef __wasm__
// Every source file defines these, and the linker keeps one of each.
#define WASMILL_RT_WEAK WASMILL_RT_EXTERN __attribute__((weak))
#define WASMILL_RT_EXPORT(name) WASMILL_RT_WEAK __attribute__((export_name("wasmill_" name)))

static inline uint64_t wasmill_rt_span(wasmill_str str) {
    return (uint64_t)(uintptr_t)str.data << 32 | str.len;
}

WASMILL_RT_EXPORT("manifest")
uint64_t wasmill_rt_export_manifest(void) { return wasmill_rt_span(wasmill_rt_manifest()); }

WASMILL_RT_EXPORT("cursor")
volatile uint32_t *wasmill_rt_export_cursor(void) { return &wasmill_rt.cursor; }

WASMILL_RT_EXPORT("buffer")
char *wasmill_rt_export_buffer(size_t len) {
    free(wasmill_rt.input);
    return wasmill_rt.input = wasmill_rt_realloc(NULL, len);
}

WASMILL_RT_EXPORT("call")
uint64_t wasmill_rt_export_call(uint32_t number, uint32_t op, size_t len) {
    // A module never exits, so nothing else would flush what `printf` wrote.
    if (op == WASMILL_RT_OPEN) setvbuf(stdout, NULL, _IOLBF, 0);
    return wasmill_rt_span(wasmill_rt_call(number, op, wasmill_slice(wasmill_rt.input, len)));
}

// These replace libc's, which trap without a reason.
WASMILL_RT_WEAK __attribute__((noreturn)) void
__assert_fail(const char *condition, const char *file, int line, const char *function) {
    wasmill_rt_fail("assertion failed in %s at %s:%d: %s", function, file, line, condition);
}

WASMILL_RT_WEAK void abort(void) { wasmill_rt_fail("the function called `abort`"); }
#endif

#endif
