// The frames of a reply.

#ifndef WASMILL_REPLY_H
#define WASMILL_REPLY_H

#include "frames.h"
#include "memory.h"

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

// Makes the reply `size` bytes longer, and returns those.
WASMILL_RT_HOT char *wasmill_rt_extend_reply(uint64_t size) {
    wasmill_rt_buffer *reply = &wasmill_rt.reply;
    if (size > reply->capacity - reply->len) wasmill_rt_grow_reply(size);
    char *to = reply->data + reply->len;
    reply->len += (size_t)size;
    return to;
}

WASMILL_RT_HOT void wasmill_rt_write(uint32_t input, uint8_t tag, int flags, wasmill_str key,
                                     int64_t time, wasmill_str value) {
    size_t time_len = flags & WASMILL_RT_TIME ? 8 : 0;
    char *to =
        wasmill_rt_extend_reply((uint64_t)key.len + value.len + time_len + WASMILL_RT_FRAME_HEAD);
    uint32_t head = tag | (uint32_t)flags << 8 | input << 16;
    uint32_t key_len = (uint32_t)key.len, value_len = (uint32_t)value.len;
    memcpy(to, &head, 4);
    memcpy(to + 4, &key_len, 4);
    memcpy(to + 8, &value_len, 4);
    to += WASMILL_RT_FRAME_HEAD;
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

// Ends the work on an input whose answers begin at `start`. An error replaces them.
WASMILL_RT_HOT void wasmill_rt_finish(uint32_t input, size_t start, wasmill_status status) {
    if (status) {
        wasmill_rt.reply.len = start;
        wasmill_rt_answer_error(input);
    }
    wasmill_rt_reset_scratch();
}

#endif
