// Versions of a function's states.

#ifndef WASMILL_MIGRATE_H
#define WASMILL_MIGRATE_H

#include "fold.h"

// The version of the states that the function writes. The default is 1.
#define WASMILL_STATE_VERSION(function, version) WASMILL_RT_OPTION(function, state_version, version)

// The other versions that it can take over, as decimal numbers.
#define WASMILL_MIGRATES_FROM(function, ...)                                                       \
    WASMILL_RT_OPTION(function, migrates_from, WASMILL_RT_QUOTE(__VA_ARGS__))

// Runs `wasmill_status hook(wasmill_old_state old, TYPE *state)` on each plain state or accumulator
// of such a version. A state with no hook is kept as it is.
#define WASMILL_MIGRATE(function, hook)                                                            \
    WASMILL_RT_MIGRATION(function, plain_##function, hook, wasmill_rt_self->state)

// The same for each value, item or entry's value of a named state.
#define WASMILL_MIGRATE_NAMED(function, name, hook)                                                \
    WASMILL_RT_MIGRATION(function, named_##function##_##name, hook, function##_##name->state)

struct wasmill_old_state {
    uint32_t version;
    wasmill_str bytes;
};

// Reads an old state as the TYPE that it was written with, and returns a wasmill_status.
#define wasmill_old_read(type, old, result)                                                        \
    wasmill_rt_old_read(WASMILL_RT_TYPE(type), old,                                                \
                        WASMILL_RT_RESULT_AT((WASMILL_RT_CTYPE(type) *)1, result))

#define WASMILL_RT_QUOTE(...) #__VA_ARGS__

#define WASMILL_RT_MIGRATION(function, id, hook, target)                                           \
    static wasmill_status wasmill_rt_migrate_##id(wasmill_old_state wasmill_rt_old,                \
                                                  void *wasmill_rt_new) {                          \
        WASMILL_RT_TYPED(hook, wasmill_old_state, wasmill_rt_##id *);                              \
        return wasmill_rt_typed(wasmill_rt_old, (wasmill_rt_##id *)wasmill_rt_new);                \
    }                                                                                              \
    WASMILL_RT_SET_UP(function, migrate_##id) {                                                    \
        (void)wasmill_rt_self;                                                                     \
        (target).migrate = wasmill_rt_migrate_##id;                                                \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

WASMILL_RT_CHECKED wasmill_status wasmill_rt_old_read(const wasmill_rt_type *type,
                                                      wasmill_old_state old, void *result) {
    return wasmill_rt_decode(type, old.bytes, result);
}

static inline wasmill_status wasmill_rt_migrate_one(wasmill_rt_frame frame, uint32_t version) {
    const wasmill_rt_state *state = &wasmill_rt.function->state;
    wasmill_str name = wasmill_rt_attr(frame.attrs, WASMILL_RT_STATE_NAME);
    if (name.data)
        for (state = wasmill_rt.function->states; state && !wasmill_equals(name, state->name);)
            state = state->next;
    if (!state || !state->type) return wasmill_error("the function has no such state");

    wasmill_old_state old = {version, frame.value};
    void *value = wasmill_alloc(state->type->size);
    wasmill_rt_zero(state->type, value);
    if (state->migrate) {
        if (state->migrate(old, value)) return WASMILL_RT_FAILED;
        wasmill_rt_answer_state(wasmill_rt.cursor, state->type, value);
        return WASMILL_OK;
    }
    // Refusing it now is better than failing every later record of its key.
    if (wasmill_rt_old_read(state->type, old, value)) {
        wasmill_str reason = wasmill_format("%s", wasmill_rt.error);
        return wasmill_error("the state needs a WASMILL_MIGRATE: %s", reason.data);
    }
    wasmill_rt_answer(wasmill_rt.cursor, WASMILL_RT_STATE, old.bytes);
    return WASMILL_OK;
}

static inline void wasmill_rt_migrate(wasmill_str frames) {
    uint32_t version = 0;
    const char *at = frames.data, *end = at + frames.len;
    for (uint32_t index = 0; at < end; index++) {
        wasmill_rt_frame frame = wasmill_rt_advance(&at, index);
        if (frame.tag == WASMILL_RT_STATE_VERSION) version = wasmill_rt_u32(frame.value.data);
        if (frame.tag != WASMILL_RT_STATE) continue;
        size_t start = wasmill_rt.reply.len;
        wasmill_rt_finish(index, start, wasmill_rt_migrate_one(frame, version));
    }
}

#endif
