// Functions with state and timers for each key.

#ifndef WASMILL_PROCESS_H
#define WASMILL_PROCESS_H

#include "emit.h"

// Exports `wasmill_status function(INPUT value, wasmill_out_OUTPUT *out)`.
#define WASMILL_PROCESS(function, input, output)                                                   \
    typedef wasmill_out_##output wasmill_rt_out_##function;                                        \
    WASMILL_RT_EMITTING(wasmill_rt_step_##function, function, input, wasmill_rt_out_##function)    \
    WASMILL_RT_DECLARE(function, "process", input, output, WASMILL_RT_TYPE(bytes),                 \
                       wasmill_rt_step_##function) {                                               \
        wasmill_rt_process(wasmill_rt_frames);                                                     \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// Sends the next entry of the step's `input` list to `wasmill_status hook(TYPE value,
// wasmill_out_OUTPUT *out)`. The function itself then gets the first. Put it below WASMILL_PROCESS.
#define WASMILL_INPUT(function, hook, input)                                                       \
    WASMILL_RT_EMITTING(wasmill_rt_input_##function##_##hook, hook, input,                         \
                        wasmill_rt_out_##function)                                                 \
    WASMILL_RT_SET_UP(function, input_##function##_##hook) {                                       \
        static wasmill_rt_input wasmill_rt_new = {NULL, wasmill_rt_input_##function##_##hook,      \
                                                  __LINE__, NULL};                                 \
        wasmill_rt_new.type = WASMILL_RT_TYPE(input);                                              \
        wasmill_rt_add_input(wasmill_rt_self, &wasmill_rt_new);                                    \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// Runs `wasmill_status hook(wasmill_timer timer, wasmill_out_OUTPUT *out)` for each timer that is
// due. Put it below WASMILL_PROCESS.
#define WASMILL_ON_TIMER(function, hook)                                                           \
    static wasmill_status wasmill_rt_on_timer_##function(wasmill_timer wasmill_rt_due) {           \
        WASMILL_RT_TYPED(hook, wasmill_timer, wasmill_rt_out_##function *);                        \
        wasmill_rt_out_##function wasmill_rt_main = {WASMILL_RT_RECORD};                           \
        return wasmill_rt_typed(wasmill_rt_due, &wasmill_rt_main);                                 \
    }                                                                                              \
    WASMILL_RT_OPTION(function, on_timer, wasmill_rt_on_timer_##function)

typedef enum { WASMILL_EVENT_TIME, WASMILL_PROCESSING_TIME } wasmill_clock;

struct wasmill_timer {
    wasmill_clock clock;
    int64_t time;
    wasmill_str tag;
};

static inline void wasmill_rt_add_input(wasmill_rt_function *function, wasmill_rt_input *input) {
    wasmill_rt_input *before = &function->input;
    while (before->next && before->next->line <= input->line) before = before->next;
    input->next = before->next;
    before->next = input;
}

static inline void wasmill_rt_require_process(const char *what) {
    if (!wasmill_rt.run)
        wasmill_rt_fail("only a `process` function's record or timer has %s", what);
}

// How far event time has come. INT64_MIN before the first watermark.
static inline int64_t wasmill_watermark(void) {
    wasmill_rt_require_process("a watermark");
    return wasmill_rt.watermark;
}

// The processing time that timers are measured against.
static inline int64_t wasmill_processing_time(void) {
    wasmill_rt_require_process("a processing time");
    return wasmill_rt.processing_time;
}

static inline void wasmill_rt_write_timer(uint8_t action, wasmill_clock clock, int64_t time,
                                          wasmill_str tag) {
    enum { MAX_TAG = 256 };
    wasmill_rt_require_process("timers");
    if (tag.len > MAX_TAG)
        wasmill_rt_fail("a timer's tag has %d bytes at most, not %zu", MAX_TAG, tag.len);
    char value[1 + MAX_TAG];
    value[0] = (char)clock;
    wasmill_rt_put(value + 1, tag.data, tag.len);
    wasmill_rt_write(wasmill_rt.cursor, action, WASMILL_RT_TIME, wasmill_cstr(""), time,
                     wasmill_slice(value, 1 + tag.len));
}

// A key has one timer for each clock, time and tag.
static inline void wasmill_set_timer(wasmill_clock clock, int64_t time, wasmill_rt_string tag) {
    wasmill_rt_write_timer(WASMILL_RT_TIMER, clock, time, wasmill_rt_str(tag));
    if (!wasmill_rt.function->on_timer)
        wasmill_rt_fail("the function sets a timer, but has no WASMILL_ON_TIMER");
}

static inline void wasmill_cancel_timer(wasmill_clock clock, int64_t time, wasmill_rt_string tag) {
    wasmill_rt_write_timer(WASMILL_RT_CANCEL, clock, time, wasmill_rt_str(tag));
}

static inline wasmill_status wasmill_rt_handle_event(wasmill_rt_frame frame) {
    const wasmill_rt_function *function = wasmill_rt.function;
    if (frame.tag == WASMILL_RT_TIMER) {
        wasmill_clock clock = (wasmill_clock)wasmill_rt_take(&frame.value, 1).data[0];
        wasmill_timer timer = {clock, wasmill_rt_time(frame), frame.value};
        // Another version of the function may have set it.
        return function->on_timer ? function->on_timer(timer) : WASMILL_OK;
    }
    const wasmill_rt_input *input = &function->input;
    if (input->next)
        for (size_t index = wasmill_input_index(); input && index; index--) input = input->next;
    return input ? input->handle(frame, NULL)
                 : wasmill_error("the step has more inputs than the function");
}

static inline void wasmill_rt_process_event(uint32_t index, wasmill_rt_frame frame) {
    wasmill_str before = wasmill_rt.state;
    size_t start = wasmill_rt.reply.len;
    wasmill_rt.has_written_state = false;
    wasmill_status status = wasmill_rt_handle_event(frame);
    if (status) {
        wasmill_rt.state = before;
    } else if (wasmill_rt.has_written_state) {
        wasmill_str *state = &wasmill_rt.state;
        wasmill_rt_write(index, WASMILL_RT_STATE, state->data ? 0 : WASMILL_RT_NULL,
                         wasmill_cstr(""), 0, *state);
        if (state->data) wasmill_rt_retain(WASMILL_RT_TYPE(bytes), state);
    }
    wasmill_rt_finish(index, start, status);
}

static inline void wasmill_rt_process(wasmill_str frames) {
    wasmill_rt.watermark = INT64_MIN;
    const char *at = frames.data, *end = at + frames.len;
    for (uint32_t index = 0; at < end; index++) {
        wasmill_rt_frame frame = wasmill_rt_advance(&at, index);
        switch (frame.tag) {
        case WASMILL_RT_CLOCK:
            wasmill_rt.processing_time = wasmill_rt_time(frame);
            break;
        case WASMILL_RT_WATERMARK:
            wasmill_rt.watermark = wasmill_rt_time(frame);
            break;
        case WASMILL_RT_STATE:
            wasmill_rt.run = frame.start;
            wasmill_rt.state = frame.flags & WASMILL_RT_NULL ? wasmill_slice(NULL, 0) : frame.value;
            break;
        case WASMILL_RT_RECORD:
        case WASMILL_RT_TIMER:
            wasmill_rt_process_event(index, frame);
        }
    }
}

#endif
