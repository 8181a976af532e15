// Writing JSON.

#ifndef WASMILL_JSON_WRITE_H
#define WASMILL_JSON_WRITE_H

#include "memory.h"
#include "types.h"

// wasmill_json_write(TYPE, value) gives the value's JSON, in scratch memory.
#define wasmill_json_write(type, ...)                                                              \
    wasmill_rt_to_json(WASMILL_RT_TYPE(type),                                                      \
                       WASMILL_RT_ADDRESS((WASMILL_RT_CTYPE(type) *)1, __VA_ARGS__))

static inline void wasmill_rt_quote(wasmill_rt_buffer *json, wasmill_str text) {
    wasmill_rt_append(json, wasmill_cstr("\""));
    while (text.len) {
        uint8_t byte = 0;
        size_t len = 0;
        while (len < text.len && (byte = (uint8_t)text.data[len]) >= ' ' && byte != '"' &&
               byte != '\\')
            len++;
        wasmill_rt_append(json, wasmill_rt_take(&text, len));
        if (!text.len) break;
        char escape[8];
        if (byte < ' ') snprintf(escape, sizeof escape, "\\u%04x", byte);
        else snprintf(escape, sizeof escape, "\\%c", byte);
        wasmill_rt_append(json, wasmill_cstr(escape));
        wasmill_rt_take(&text, 1);
    }
    wasmill_rt_append(json, wasmill_cstr("\""));
}

// A state is written for each record, and `snprintf` would be most of that work.
static inline void wasmill_rt_print_i64(wasmill_rt_buffer *json, int64_t number) {
    char digits[20], *end = digits + sizeof digits, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0) *--start = '-';
    wasmill_rt_append(json, wasmill_slice(start, (size_t)(end - start)));
}

// With no more digits than it takes to read back the same number.
static inline void wasmill_rt_print_f64(wasmill_rt_buffer *json, double number) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    wasmill_rt_append(json, wasmill_cstr(text));
}

static inline void wasmill_rt_print(wasmill_rt_buffer *json, const wasmill_rt_type *type,
                                    const char *name, const void *value) {
    const wasmill_str *str = (const wasmill_str *)value;
    const double *number = (const double *)value;
    switch (type->kind) {
    case WASMILL_RT_I64:
        wasmill_rt_print_i64(json, *(const int64_t *)value);
        break;
    case WASMILL_RT_F64:
        if (!__builtin_isfinite(*number))
            wasmill_rt_fail("`%s` is %g, which JSON cannot hold", name, *number);
        wasmill_rt_print_f64(json, *number);
        break;
    case WASMILL_RT_BOOL:
        wasmill_rt_append(json, wasmill_cstr(*(const bool *)value ? "true" : "false"));
        break;
    case WASMILL_RT_TEXT:
        wasmill_rt_quote(json, *str);
        break;
    case WASMILL_RT_JSON:
        wasmill_rt_append(json, str->len ? *str : wasmill_cstr("null"));
        break;
    case WASMILL_RT_BYTES:
        wasmill_rt_fail("JSON cannot hold `bytes`");
    case WASMILL_RT_STRUCT:
        for (size_t i = 0; i < type->field_count; i++) {
            const wasmill_rt_field *field = &type->fields[i];
            wasmill_rt_append(json, wasmill_slice(i ? ",\"" : "{\"", 2));
            wasmill_rt_append(json, wasmill_cstr(field->name));
            wasmill_rt_append(json, wasmill_cstr("\":"));
            wasmill_rt_print(json, field->type(), field->name, (const char *)value + field->offset);
        }
        wasmill_rt_append(json, wasmill_cstr("}"));
    }
}

// Lasts until the next JSON is written.
static inline wasmill_str wasmill_rt_borrow_json(const wasmill_rt_type *type, const void *value) {
    wasmill_rt.json.len = 0;
    wasmill_rt_print(&wasmill_rt.json, type, "value", value);
    return wasmill_rt_content(&wasmill_rt.json);
}

static inline wasmill_str wasmill_rt_to_json(const wasmill_rt_type *type, const void *value) {
    wasmill_str json = wasmill_rt_borrow_json(type, value);
    return wasmill_copy(json.data, json.len);
}

#endif
