// Values as the bytes of a frame. Inlined with a constant type, each function is one branch.

#ifndef WASMILL_CODEC_H
#define WASMILL_CODEC_H

#include "json_read.h"
#include "json_write.h"

// A new accumulator, or the stand-in for a null.
WASMILL_RT_HOT void wasmill_rt_zero(const wasmill_rt_type *type, void *value) {
    if (wasmill_rt_is_scalar(type) || type->kind == WASMILL_RT_STRUCT) memset(value, 0, type->size);
    else *(wasmill_str *)value = wasmill_cstr(type->kind == WASMILL_RT_JSON ? "null" : "");
}

WASMILL_RT_HOT wasmill_status wasmill_rt_decode(const wasmill_rt_type *type, wasmill_str bytes,
                                                void *value) {
    if (type->kind == WASMILL_RT_BOOL || type->kind == WASMILL_RT_STRUCT)
        return wasmill_rt_from_json(type, bytes, value);
    if (wasmill_rt_is_scalar(type)) {
        if (bytes.len != 8) return wasmill_error("the value is not a number");
        memcpy(value, bytes.data, 8);
        return WASMILL_OK;
    }
    *(wasmill_str *)value = bytes;
    return type->kind == WASMILL_RT_JSON ? wasmill_rt_check_json(&bytes) : WASMILL_OK;
}

// Lasts as long as `*value`, and until the next value is encoded.
WASMILL_RT_HOT wasmill_str wasmill_rt_encode(const wasmill_rt_type *type, const void *value) {
    if (type->kind == WASMILL_RT_BOOL || type->kind == WASMILL_RT_STRUCT)
        return wasmill_rt_borrow_json(type, value);
    return wasmill_rt_is_scalar(type) ? wasmill_slice(value, 8) : *(const wasmill_str *)value;
}

// Returns the length of a value's strings. Given a buffer with that much room, it moves them there.
static inline size_t wasmill_rt_move_strings(const wasmill_rt_type *type, void *value,
                                             wasmill_rt_buffer *to) {
    size_t len = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        const wasmill_rt_field *field = &type->fields[i];
        len += wasmill_rt_move_strings(field->type(), (char *)value + field->offset, to);
    }
    if (wasmill_rt_is_scalar(type) || type->kind == WASMILL_RT_STRUCT) return len;
    wasmill_str *str = (wasmill_str *)value;
    if (to) *str = wasmill_rt_append(to, *str);
    return str->len;
}

// Makes a state's strings outlast scratch memory, until the next state is retained. They may be
// parts of the last one, so two buffers take turns.
WASMILL_RT_HOT void wasmill_rt_retain(const wasmill_rt_type *type, void *value) {
    if (wasmill_rt_is_scalar(type)) return;
    wasmill_rt_buffer spare = wasmill_rt.retained[1];
    spare.len = 0;
    wasmill_rt_reserve(&spare, wasmill_rt_move_strings(type, value, NULL));
    wasmill_rt_move_strings(type, value, &spare);
    wasmill_rt.retained[1] = wasmill_rt.retained[0];
    wasmill_rt.retained[0] = spare;
}

#endif
