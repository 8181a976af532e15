// Reading JSON.

#ifndef WASMILL_JSON_READ_H
#define WASMILL_JSON_READ_H

#include "json_syntax.h"
#include "types.h"

// Reads `json` into `*result`, which is of any TYPE but `bytes`, and returns a wasmill_status.
// Strings in the result may point into `json`.
#define wasmill_json_read(type, json, result)                                                      \
    wasmill_rt_from_json(WASMILL_RT_TYPE(type), json,                                              \
                         WASMILL_RT_RESULT_AT((WASMILL_RT_CTYPE(type) *)1, result))

typedef struct {
    wasmill_str name;  // empty in an array
    wasmill_str value; // as JSON
    wasmill_str wasmill_rt_rest;
    bool wasmill_rt_is_object;
} wasmill_json_iter;

// Starts before the first item of an array, or member of an object. Other values have none.
static inline wasmill_json_iter wasmill_json_iterate(wasmill_rt_string json) {
    wasmill_json_iter iter = {wasmill_cstr(""), wasmill_cstr(""), wasmill_rt_str(json), false};
    wasmill_str *rest = &iter.wasmill_rt_rest;
    iter.wasmill_rt_is_object = wasmill_rt_accept_token(rest, '{');
    if (!iter.wasmill_rt_is_object && !wasmill_rt_accept_token(rest, '[')) *rest = wasmill_cstr("");
    return iter;
}

// Sets `name` and `value`. False at the end, or where the text stops being JSON.
static inline bool wasmill_json_next(wasmill_json_iter *iter) {
    wasmill_str rest = iter->wasmill_rt_rest;
    if (iter->wasmill_rt_is_object) {
        wasmill_str name = rest;
        if (!wasmill_rt_skip_string(&rest)) return false;
        name.len -= rest.len;
        if (!wasmill_rt_accept_token(&rest, ':')) return false;
        wasmill_rt_unquote(name, &iter->name); // one that is no Unicode keeps its escapes
    }
    wasmill_str value = rest;
    int depth = 0;
    if (!wasmill_rt_skip_value(&rest, &depth)) return false;
    iter->value = wasmill_slice(value.data, value.len - rest.len);
    iter->wasmill_rt_rest = wasmill_rt_accept_token(&rest, ',') ? rest : wasmill_cstr("");
    return true;
}

// The JSON of an object's member. Its `data` is NULL if there is none.
static inline wasmill_str wasmill_json_member(wasmill_rt_string object, const char *name) {
    wasmill_json_iter iter = wasmill_json_iterate(object);
    while (iter.wasmill_rt_is_object && wasmill_json_next(&iter))
        if (wasmill_equals(iter.name, name)) return iter.value;
    return wasmill_slice(NULL, 0);
}

// From here on `json` is valid, and `name` is that of its member or NULL.

WASMILL_RT_COLD wasmill_status wasmill_rt_mismatch(const char *name, const char *expected,
                                                   wasmill_str json) {
    enum { SHOWN = 100 };
    size_t len = json.len < SHOWN ? json.len : (size_t)SHOWN;
    while (len < json.len && (json.data[len] & 0xC0) == 0x80) len++; // a whole character
    return wasmill_error("%s must be %s, not %.*s%s",
                         name ? wasmill_format("`%s`", name).data : "the value", expected, (int)len,
                         json.data, len < json.len ? "..." : "");
}

static inline bool wasmill_rt_parse_i64(wasmill_str json, int64_t *result) {
    int sign = wasmill_rt_accept(&json, '-') ? -1 : 1;
    int64_t number = 0;
    for (size_t i = 0; i < json.len; i++) {
        int digit = json.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, sign * digit, &number))
            return false;
    }
    *result = number;
    return true;
}

static inline bool wasmill_rt_parse_f64(wasmill_str json, double *result) {
    char brief[32] = {0}, *end;
    const char *text = json.len < sizeof brief ? (char *)memcpy(brief, json.data, json.len)
                                               : wasmill_copy(json.data, json.len).data;
    double number = strtod(text, &end);
    if (*end || !__builtin_isfinite(number)) return false;
    *result = number;
    return true;
}

static inline wasmill_status wasmill_rt_parse(const wasmill_rt_type *type, const char *name,
                                              wasmill_str json, void *result);

// Other members are ignored. Only a `json` field may be missing, which makes it null.
static inline wasmill_status wasmill_rt_parse_fields(const wasmill_rt_type *type, wasmill_str json,
                                                     char *result) {
    uint64_t found = 0;
    memset(result, 0, type->size);
    for (wasmill_json_iter iter = wasmill_json_iterate(json); wasmill_json_next(&iter);) {
        for (size_t i = 0; i < type->field_count; i++) {
            const wasmill_rt_field *field = &type->fields[i];
            if (found >> i & 1 || !wasmill_equals(iter.name, field->name)) continue;
            if (wasmill_rt_parse(field->type(), field->name, iter.value, result + field->offset))
                return WASMILL_RT_FAILED;
            found |= (uint64_t)1 << i;
            break;
        }
    }
    for (size_t i = 0; i < type->field_count; i++) {
        const wasmill_rt_field *field = &type->fields[i];
        if (found >> i & 1) continue;
        if (field->type()->kind != WASMILL_RT_JSON)
            return wasmill_error("`%s` is missing", field->name);
        *(wasmill_str *)(result + field->offset) = wasmill_cstr("null");
    }
    return WASMILL_OK;
}

static inline wasmill_status wasmill_rt_parse(const wasmill_rt_type *type, const char *name,
                                              wasmill_str json, void *result) {
    switch (type->kind) {
    case WASMILL_RT_I64:
        if (wasmill_rt_parse_i64(json, (int64_t *)result)) return WASMILL_OK;
        return wasmill_rt_mismatch(name, "an integer of 64 bits", json);
    case WASMILL_RT_F64:
        if (wasmill_rt_parse_f64(json, (double *)result)) return WASMILL_OK;
        return wasmill_rt_mismatch(name, "a number", json);
    case WASMILL_RT_BOOL:
        if (json.data[0] != 't' && json.data[0] != 'f')
            return wasmill_rt_mismatch(name, "true or false", json);
        *(bool *)result = json.data[0] == 't';
        return WASMILL_OK;
    case WASMILL_RT_TEXT:
        if (json.data[0] != '"') return wasmill_rt_mismatch(name, "a string", json);
        if (wasmill_rt_unquote(json, (wasmill_str *)result)) return WASMILL_OK;
        return wasmill_rt_mismatch(name, "Unicode text", json);
    case WASMILL_RT_JSON:
        *(wasmill_str *)result = json;
        return WASMILL_OK;
    case WASMILL_RT_STRUCT:
        if (json.data[0] != '{') return wasmill_rt_mismatch(name, "an object", json);
        return wasmill_rt_parse_fields(type, json, (char *)result);
    default:
        wasmill_rt_fail("JSON cannot hold `bytes`");
    }
}

WASMILL_RT_CHECKED wasmill_status wasmill_rt_from_json(const wasmill_rt_type *type,
                                                       wasmill_rt_string text, void *result) {
    wasmill_str json = wasmill_rt_str(text);
    return wasmill_rt_check_json(&json) ? WASMILL_RT_FAILED
                                        : wasmill_rt_parse(type, NULL, json, result);
}

#endif
