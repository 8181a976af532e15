// Functions without state.

#ifndef WASMILL_FLAT_MAP_H
#define WASMILL_FLAT_MAP_H

#include "emit.h"

// Exports `wasmill_status function(INPUT value, wasmill_out_OUTPUT *out)`.
#define WASMILL_FLAT_MAP(function, input, output)                                                  \
    WASMILL_RT_EMITTING(wasmill_rt_step_##function, function, input, wasmill_out_##output)         \
    WASMILL_RT_FLAT_MAP(function, input, output)

// Exports `wasmill_status function(INPUT value, OUTPUT *result)`, which gives one record for each.
#define WASMILL_MAP(function, input, output)                                                       \
    WASMILL_RT_HANDLER(                                                                            \
        wasmill_rt_step_##function, input,                                                         \
        WASMILL_RT_TYPED(function, WASMILL_RT_CTYPE(input), WASMILL_RT_CTYPE(output) *);           \
        WASMILL_RT_CTYPE(output) wasmill_rt_result;                                                \
        wasmill_rt_zero(WASMILL_RT_TYPE(output), &wasmill_rt_result);                              \
        if (wasmill_rt_typed(wasmill_rt_value, &wasmill_rt_result)) return WASMILL_RT_FAILED;      \
        wasmill_rt_answer(wasmill_rt.cursor, WASMILL_RT_RECORD,                                    \
                          wasmill_rt_encode(WASMILL_RT_TYPE(output), &wasmill_rt_result));         \
        return WASMILL_OK;)                                                                        \
    WASMILL_RT_FLAT_MAP(function, input, output)

// Exports `wasmill_status function(TYPE value, bool *keep)`. A record that is kept is unchanged.
#define WASMILL_FILTER(function, type)                                                             \
    WASMILL_RT_HANDLER(                                                                            \
        wasmill_rt_step_##function, type,                                                          \
        WASMILL_RT_TYPED(function, WASMILL_RT_CTYPE(type), bool *);                                \
        bool wasmill_rt_keeps = false;                                                             \
        if (wasmill_rt_typed(wasmill_rt_value, &wasmill_rt_keeps)) return WASMILL_RT_FAILED;       \
        if (wasmill_rt_keeps) wasmill_rt_forward(wasmill_rt_it); return WASMILL_OK;)               \
    WASMILL_RT_FLAT_MAP(function, type, type)

#define WASMILL_RT_FLAT_MAP(function, input, output)                                               \
    WASMILL_RT_DECLARE(function, "flat_map", input, output, NULL, NULL) {                          \
        wasmill_rt_flat_map(wasmill_rt_frames, wasmill_rt_step_##function);                        \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

WASMILL_RT_HOT void wasmill_rt_forward(wasmill_rt_frame frame) {
    size_t size = (size_t)(frame.end - frame.start);
    char *copy = wasmill_rt_extend_reply(size);
    wasmill_rt_put(copy, frame.start, size);
    uint16_t input = (uint16_t)wasmill_rt.cursor;
    memcpy(copy + 2, &input, 2);
}

// Each function has its own copy of this loop, with `handle` inlined.
WASMILL_RT_HOT void wasmill_rt_flat_map(wasmill_str frames, wasmill_rt_handler *handle) {
    const char *at = frames.data, *end = at + frames.len;
    for (uint32_t index = 0; at < end; index++) {
        wasmill_rt_frame frame = wasmill_rt_advance(&at, index);
        if (frame.tag != WASMILL_RT_RECORD) continue;
        size_t start = wasmill_rt.reply.len;
        wasmill_rt_finish(index, start, handle(frame, NULL));
    }
}

#endif
