// The frames of a call, as the record ABI defines them.

#ifndef WASMILL_FRAMES_H
#define WASMILL_FRAMES_H

#include "buffer.h"

enum {
    WASMILL_RT_OPEN,
    WASMILL_RT_APPLY,
    WASMILL_RT_SCAN,
    WASMILL_RT_RESULT,
    WASMILL_RT_MIGRATE,
};

// Tags
enum {
    WASMILL_RT_RECORD = 0,
    WASMILL_RT_WATERMARK = 64,
    WASMILL_RT_CLOCK = 67,
    WASMILL_RT_STATE = 80,
    WASMILL_RT_MERGE = 81,
    WASMILL_RT_TIMER = 82,
    WASMILL_RT_CANCEL = 83,
    WASMILL_RT_ERROR = 84,
    WASMILL_RT_CONFIG = 96,
    WASMILL_RT_FILE = 97,
    WASMILL_RT_REPLY_LIMIT = 98,
    WASMILL_RT_STATE_VERSION = 99,
    WASMILL_RT_NO_OUTPUT = 255, // the host refuses it, so no function can use another's output
};

// Flags
enum {
    WASMILL_RT_KEY = 1,
    WASMILL_RT_NULL = 2,
    WASMILL_RT_TIME = 4,
    WASMILL_RT_ATTRS = 8,
    WASMILL_RT_CLEAR_KEY = 16,
    WASMILL_RT_CLEAR_TIME = 32,
};

// Attributes
enum {
    WASMILL_RT_WINDOW = 1,
    WASMILL_RT_HEADER = 2,
    WASMILL_RT_NULL_HEADER = 3,
    WASMILL_RT_PREVIOUS_KEY = 5,
    WASMILL_RT_UNION_INPUT = 6,
    WASMILL_RT_STATE_NAME = 7,
};

enum { WASMILL_RT_FRAME_HEAD = 12 };

typedef struct {
    uint8_t tag, flags;
    wasmill_str key, value, attrs;
    const char *start, *end;
} wasmill_rt_frame;

WASMILL_RT_HOT uint32_t wasmill_rt_u32(const char *at) {
    uint32_t number;
    memcpy(&number, at, 4);
    return number;
}

WASMILL_RT_HOT int64_t wasmill_rt_i64(const char *at) {
    int64_t number;
    memcpy(&number, at, 8);
    return number;
}

WASMILL_RT_HOT wasmill_rt_frame wasmill_rt_read(const char *at) {
    wasmill_rt_frame frame;
    frame.start = at;
    frame.tag = (uint8_t)at[0];
    frame.flags = (uint8_t)at[1];
    const char *key = at + WASMILL_RT_FRAME_HEAD + (frame.flags & WASMILL_RT_TIME ? 8 : 0);
    frame.key = wasmill_slice(key, wasmill_rt_u32(at + 4));
    frame.value = wasmill_slice(key + frame.key.len, wasmill_rt_u32(at + 8));
    frame.attrs = wasmill_slice(frame.value.data + frame.value.len, 0);
    if (frame.flags & WASMILL_RT_ATTRS)
        frame.attrs = wasmill_slice(frame.attrs.data + 4, wasmill_rt_u32(frame.attrs.data));
    frame.end = frame.attrs.data + frame.attrs.len;
    return frame;
}

// Reads the frame at `*at`, makes it the one in hand, and moves past it.
WASMILL_RT_HOT wasmill_rt_frame wasmill_rt_advance(const char **at, uint32_t index) {
    wasmill_rt_frame frame = wasmill_rt_read(*at);
    wasmill_rt.frame = *at;
    wasmill_rt.cursor = index;
    *at = frame.end;
    return frame;
}

WASMILL_RT_HOT int64_t wasmill_rt_time(wasmill_rt_frame frame) {
    return frame.flags & WASMILL_RT_TIME ? wasmill_rt_i64(frame.start + WASMILL_RT_FRAME_HEAD) : 0;
}

// Removes a length and so many bytes from the front of `*rest`, and returns those.
static inline wasmill_str wasmill_rt_take_sized(wasmill_str *rest) {
    return wasmill_rt_take(rest, wasmill_rt_u32(wasmill_rt_take(rest, 4).data));
}

// Removes the first attribute from `*attrs`, and returns its tag.
static inline int wasmill_rt_take_attr(wasmill_str *attrs, wasmill_str *body) {
    int tag = (uint8_t)wasmill_rt_take(attrs, 1).data[0];
    *body = wasmill_rt_take_sized(attrs);
    return tag;
}

// An attribute's body. Its `data` is NULL if there is none.
static inline wasmill_str wasmill_rt_attr(wasmill_str attrs, int tag) {
    for (wasmill_str body; attrs.len;)
        if (wasmill_rt_take_attr(&attrs, &body) == tag) return body;
    return wasmill_slice(NULL, 0);
}

// The value of the frame with this tag and key. Its `data` is NULL if there is none.
static inline wasmill_str wasmill_rt_find(wasmill_str frames, uint8_t tag, const char *key) {
    for (const char *at = frames.data; at < frames.data + frames.len;) {
        wasmill_rt_frame frame = wasmill_rt_read(at);
        if (frame.tag == tag && wasmill_equals(frame.key, key)) return frame.value;
        at = frame.end;
    }
    return wasmill_slice(NULL, 0);
}

#endif
