// What is known of the record or timer in hand, beside its value.

#ifndef WASMILL_CONTEXT_H
#define WASMILL_CONTEXT_H

#include "frames.h"
#include "memory.h"

typedef struct {
    int64_t start, end; // `end` is exclusive
    uint32_t firing;    // how often this key's window has fired before
} wasmill_window;

typedef struct {
    wasmill_str name;
    wasmill_str value; // its `data` is NULL if it is null
} wasmill_header;

typedef struct {
    const wasmill_header *items;
    size_t len;
} wasmill_headers;

// The frame in hand, which is an empty one in `open`.
static inline wasmill_rt_frame wasmill_rt_current(void) {
    static const char none[WASMILL_RT_FRAME_HEAD + 8] = {0};
    return wasmill_rt_read(wasmill_rt.frame ? wasmill_rt.frame : none);
}

// Its `data` is NULL if there is no key.
static inline wasmill_str wasmill_key(void) {
    wasmill_rt_frame frame =
        wasmill_rt.run ? wasmill_rt_read(wasmill_rt.run) : wasmill_rt_current();
    return frame.flags & WASMILL_RT_KEY ? frame.key : wasmill_slice(NULL, 0);
}

// The key that the step's `key_by` replaced. Its `data` is NULL if there was none.
static inline wasmill_str wasmill_previous_key(void) {
    return wasmill_rt_attr(wasmill_rt_current().attrs, WASMILL_RT_PREVIOUS_KEY);
}

// Stores the timestamp, in epoch milliseconds. False if there is none.
static inline bool wasmill_time(int64_t *time) {
    wasmill_rt_frame frame = wasmill_rt_current();
    bool has_time = frame.flags & WASMILL_RT_TIME;
    if (has_time) *time = wasmill_rt_time(frame);
    return has_time;
}

// Whether the value is null, which only a WASMILL_NULLABLE function sees.
static inline bool wasmill_is_null(void) { return wasmill_rt_current().flags & WASMILL_RT_NULL; }

// Stores the window of an aggregate's result, or of a record that a window produced.
static inline bool wasmill_get_window(wasmill_window *window) {
    const char *body = wasmill_rt_attr(wasmill_rt_current().attrs, WASMILL_RT_WINDOW).data;
    if (!body) return false;
    window->start = wasmill_rt_i64(body);
    window->end = wasmill_rt_i64(body + 8);
    window->firing = wasmill_rt_u32(body + 16);
    return true;
}

// The headers, in their order.
static inline wasmill_headers wasmill_get_headers(void) {
    wasmill_str attrs = wasmill_rt_current().attrs, body;
    size_t count = 0;
    for (wasmill_str rest = attrs; rest.len; count++) wasmill_rt_take_attr(&rest, &body);
    wasmill_header *items = (wasmill_header *)wasmill_alloc(count * sizeof *items);
    wasmill_headers headers = {items, 0};
    while (attrs.len) {
        int tag = wasmill_rt_take_attr(&attrs, &body);
        if (tag != WASMILL_RT_HEADER && tag != WASMILL_RT_NULL_HEADER) continue;
        wasmill_header *header = &items[headers.len++];
        header->name = tag == WASMILL_RT_HEADER ? wasmill_rt_take_sized(&body) : body;
        header->value = tag == WASMILL_RT_HEADER ? body : wasmill_slice(NULL, 0);
    }
    return headers;
}

// Which entry of the step's `input` list the record came by, counting from 0.
static inline size_t wasmill_input_index(void) {
    const char *body = wasmill_rt_attr(wasmill_rt_current().attrs, WASMILL_RT_UNION_INPUT).data;
    return body ? wasmill_rt_u32(body) : 0;
}

#endif
