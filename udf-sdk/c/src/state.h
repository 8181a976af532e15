// A key's plain state and named values, and the requests that all named states make.

#ifndef WASMILL_STATE_H
#define WASMILL_STATE_H

#include "process.h"

// Gives a `process` function a plain state, as the variable `FUNCTION_state`. Put it above the
// function.
#define WASMILL_STATE(function, state_type)                                                        \
    typedef WASMILL_RT_CTYPE(state_type) wasmill_rt_plain_##function;                              \
    static struct {                                                                                \
        wasmill_rt_state state;                                                                    \
        wasmill_rt_plain_##function *single;                                                       \
    } function##_state[1];                                                                         \
    WASMILL_RT_SET_UP(function, plain_##function) {                                                \
        function##_state->state.owner = wasmill_rt_self;                                           \
        function##_state->state.type = wasmill_rt_self->state.type = WASMILL_RT_TYPE(state_type);  \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// Gives a `process` function or an aggregate a named value, as the variable `FUNCTION_NAME`.
#define WASMILL_VALUE_STATE(function, name, type)                                                  \
    WASMILL_RT_NAMED(function, name, "value", single, bytes, type)

// For a plain state or a named value. `get` stores a copy, or returns false if there is none.
#define wasmill_get(handle, result)                                                                \
    wasmill_rt_get(&(handle)->state, NULL, WASMILL_RT_RESULT_AT((handle)->single, result))
#define wasmill_set(handle, ...)                                                                   \
    wasmill_rt_set(&(handle)->state, NULL, WASMILL_RT_ADDRESS((handle)->single, __VA_ARGS__))

// For a state of any kind.
#define wasmill_clear(handle) wasmill_rt_clear(&(handle)->state)

// In an aggregate's `merge`, that named state of the other accumulator. It can only be read.
#define wasmill_other(handle) ((handle) + 1)

// A handle's pointers are never set. Their types let the compiler check the arguments of a call,
// and the name `role` that it fits the state's kind.
#define WASMILL_RT_NAMED(function, name, kind, role, key_type, type)                               \
    typedef WASMILL_RT_CTYPE(type) wasmill_rt_named_##function##_##name;                           \
    static struct {                                                                                \
        wasmill_rt_state state;                                                                    \
        WASMILL_RT_CTYPE(key_type) *key;                                                           \
        WASMILL_RT_CTYPE(type) *role;                                                              \
    } function##_##name[2];                                                                        \
    WASMILL_RT_SET_UP(function, named_##function##_##name) {                                       \
        wasmill_rt_state wasmill_rt_new = {#name,                                                  \
                                           kind,                                                   \
                                           WASMILL_RT_TYPE(key_type),                              \
                                           WASMILL_RT_TYPE(type),                                  \
                                           NULL,                                                   \
                                           wasmill_rt_self,                                        \
                                           0,                                                      \
                                           0,                                                      \
                                           NULL};                                                  \
        wasmill_rt_add_state(wasmill_rt_self, wasmill_rt_new, &function##_##name[0].state,         \
                             &function##_##name[1].state);                                         \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

static inline void wasmill_rt_add_state(wasmill_rt_function *function, wasmill_rt_state state,
                                        wasmill_rt_state *own, wasmill_rt_state *other) {
    for (const wasmill_rt_state *earlier = function->states; earlier; earlier = earlier->next)
        state.index++;
    state.migrate = own->migrate;
    *own = *other = state;
    other->index |= 128;
    WASMILL_RT_LINK(wasmill_rt_state, function->states, own);
}

typedef enum {
    WASMILL_RT_GET,
    WASMILL_RT_PUT,
    WASMILL_RT_REMOVE,
    WASMILL_RT_LEN,
    WASMILL_RT_CLEAR,
    WASMILL_RT_APPEND,
    WASMILL_RT_RANGE,
    WASMILL_RT_TRIM,
    WASMILL_RT_ENTRIES,
} wasmill_rt_request;

static inline void wasmill_rt_check_owner(const wasmill_rt_state *state) {
    if (!state->name) wasmill_rt_require_process("a plain state");
    if (state->owner != wasmill_rt.function)
        wasmill_rt_fail("the function uses a state of `%s`", state->owner->name);
}

// Starts a request, whose body is then added piece by piece.
static inline void wasmill_rt_begin(wasmill_rt_state *state, wasmill_rt_request code) {
    wasmill_rt_check_owner(state);
    state->writes += code != WASMILL_RT_GET && code != WASMILL_RT_LEN && code != WASMILL_RT_RANGE &&
                     code != WASMILL_RT_ENTRIES;
    uint32_t head = (uint32_t)code | (uint32_t)state->index << 8 | wasmill_rt.cursor << 16;
    wasmill_rt.request.len = 0;
    wasmill_rt_append(&wasmill_rt.request, wasmill_slice(&head, 4));
}

static inline void wasmill_rt_add(const void *bytes, size_t len) {
    wasmill_rt_append(&wasmill_rt.request, wasmill_slice(bytes, len));
}

static inline void wasmill_rt_add_value(const wasmill_rt_type *type, const void *value) {
    wasmill_rt_append(&wasmill_rt.request, wasmill_rt_encode(type, value));
}

static inline wasmill_str wasmill_rt_ask_host(wasmill_str request) {
    wasmill_rt_buffer *answer = &wasmill_rt.answer;
    wasmill_rt_reserve(answer, 0);
    size_t len = wasmill_rt_host_state(request.data, request.len, answer->data, answer->capacity);
    if (len > answer->capacity) {
        wasmill_rt_grow(answer, len);
        wasmill_rt_host_state(request.data, 0, answer->data, answer->capacity);
    }
    return wasmill_slice(answer->data, len);
}

// The answer lasts until the next request.
static inline wasmill_str wasmill_rt_send(void) {
    wasmill_str request = wasmill_rt_content(&wasmill_rt.request);
    return wasmill_rt.ask ? wasmill_rt.ask(request) : wasmill_rt_ask_host(request);
}

static inline void wasmill_rt_decode_state(const wasmill_rt_state *state,
                                           const wasmill_rt_type *type, wasmill_str bytes,
                                           void *result) {
    if (!result || !wasmill_rt_decode(type, bytes, result)) return;
    const char *name =
        state->name ? wasmill_format("the state `%s`", state->name).data : "the key's state";
    wasmill_rt_fail("%s does not have the function's type: %s", name, wasmill_rt.error);
}

// Decodes a part of an answer.
static inline void wasmill_rt_copy_out(const wasmill_rt_state *state, wasmill_str bytes,
                                       void *result) {
    if (result && wasmill_rt_borrows(state->type)) bytes = wasmill_copy(bytes.data, bytes.len);
    wasmill_rt_decode_state(state, state->type, bytes, result);
}

// `key` is NULL except for a map.
static inline bool wasmill_rt_get(wasmill_rt_state *state, const void *key, void *result) {
    if (!state->name) {
        wasmill_rt_check_owner(state);
        if (wasmill_rt.state.data)
            wasmill_rt_decode_state(state, state->type, wasmill_rt.state, result);
        return wasmill_rt.state.data;
    }
    wasmill_rt_begin(state, WASMILL_RT_GET);
    if (key) wasmill_rt_add_value(state->key, key);
    wasmill_str answer = wasmill_rt_send();
    if (answer.len)
        wasmill_rt_copy_out(state, wasmill_slice(answer.data + 1, answer.len - 1), result);
    return answer.len > 0;
}

static inline void wasmill_rt_set_plain(const wasmill_rt_state *state, wasmill_str bytes) {
    wasmill_rt_check_owner(state);
    wasmill_rt.state = bytes;
    wasmill_rt.has_written_state = true;
}

static inline void wasmill_rt_set(wasmill_rt_state *state, const void *key, const void *value) {
    if (!state->name) {
        wasmill_str bytes = wasmill_rt_encode(state->type, value);
        wasmill_rt_set_plain(state, wasmill_copy(bytes.data, bytes.len));
        return;
    }
    wasmill_rt_begin(state, WASMILL_RT_PUT);
    uint32_t key_len = key ? (uint32_t)wasmill_rt_encode(state->key, key).len : 0;
    wasmill_rt_add(&key_len, 4);
    if (key) wasmill_rt_add_value(state->key, key);
    wasmill_rt_add_value(state->type, value);
    wasmill_rt_send();
}

static inline void wasmill_rt_clear(wasmill_rt_state *state) {
    if (!state->name) {
        wasmill_rt_set_plain(state, wasmill_slice(NULL, 0));
        return;
    }
    wasmill_rt_begin(state, WASMILL_RT_CLEAR);
    wasmill_rt_send();
}

#endif
