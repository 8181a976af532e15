// What the SDK knows of each function, and options of any kind.

#ifndef WASMILL_FUNCTION_H
#define WASMILL_FUNCTION_H

#include "codec.h"
#include "frames.h"

// Lets a null value reach the function, as zero or an empty string. See `wasmill_is_null`.
#define WASMILL_NULLABLE(function) WASMILL_RT_OPTION(function, is_nullable, true)

// Exports the function under another name, which is a string.
#define WASMILL_NAME(function, text) WASMILL_RT_OPTION(function, name, text)

typedef struct wasmill_config wasmill_config;
typedef struct wasmill_timer wasmill_timer;
typedef struct wasmill_old_state wasmill_old_state;

// Decodes a frame's value, and calls the user's function. Only a fold has an accumulator.
typedef wasmill_status wasmill_rt_handler(wasmill_rt_frame frame, void *accumulator);

typedef wasmill_status wasmill_rt_migration(wasmill_old_state old, void *value);

typedef struct wasmill_rt_input {
    const wasmill_rt_type *type;
    wasmill_rt_handler *handle;
    int line; // of its declaration
    struct wasmill_rt_input *next;
} wasmill_rt_input;

typedef struct wasmill_rt_output {
    const char *name, *type;
    uint8_t *tag;
    struct wasmill_rt_output *next;
} wasmill_rt_output;

typedef struct wasmill_rt_state {
    const char *name, *kind; // NULL for the plain state
    const wasmill_rt_type *key, *type;
    wasmill_rt_migration *migrate;
    const struct wasmill_rt_function *owner;
    uint8_t index;
    uint32_t writes; // tells an iterator that its page is out of date
    struct wasmill_rt_state *next;
} wasmill_rt_state;

typedef struct wasmill_rt_function {
    const char *name, *kind;
    const wasmill_rt_type *output;
    wasmill_rt_input input; // the first
    wasmill_rt_output *outputs;
    wasmill_rt_state state, *states;
    uint32_t state_version;
    const char *migrates_from; // numbers and commas
    bool is_associative, is_nullable;
    void (*run)(uint32_t op, wasmill_str frames);
    wasmill_status (*open)(wasmill_config *config);
    void (*create)(void *accumulator);
    wasmill_rt_handler *merge;
    wasmill_status (*on_timer)(wasmill_timer timer);
    struct wasmill_rt_function *next;
} wasmill_rt_function;

// An entry is a global, so that a misspelled or repeated function is an error at link time.
#define WASMILL_RT_ENTRY(function) WASMILL_RT_EXTERN wasmill_rt_function wasmill_rt_fn_##function

// The head of a block that fills in the entry `wasmill_rt_self` when the module starts. These
// blocks run in any order, as the compiler evaluates some of them itself.
#define WASMILL_RT_SET_UP(function, id)                                                            \
    WASMILL_RT_ENTRY(function);                                                                    \
    static void wasmill_rt_set_up_##id(wasmill_rt_function *wasmill_rt_self);                      \
    __attribute__((constructor)) static void wasmill_rt_start_##id(void) {                         \
        wasmill_rt_set_up_##id(&wasmill_rt_fn_##function);                                         \
    }                                                                                              \
    static void wasmill_rt_set_up_##id(wasmill_rt_function *wasmill_rt_self)

#define WASMILL_RT_OPTION(function, member, value)                                                 \
    WASMILL_RT_SET_UP(function, member##_of_##function) { wasmill_rt_self->member = value; }       \
    WASMILL_RT_ENTRY(function)

// Adds `item` at the end of a linked list.
#define WASMILL_RT_LINK(type, list, item)                                                          \
    do {                                                                                           \
        type **wasmill_rt_end = &(list);                                                           \
        while (*wasmill_rt_end) wasmill_rt_end = &(*wasmill_rt_end)->next;                         \
        *wasmill_rt_end = item;                                                                    \
    } while (0)

// The head of `void (uint32_t wasmill_rt_op, wasmill_str wasmill_rt_frames)`, which runs a call.
#define WASMILL_RT_DECLARE(function, kind_name, input_type, output_type, state_type, handler)      \
    static void wasmill_rt_run_##function(uint32_t, wasmill_str);                                  \
    WASMILL_RT_SET_UP(function, function_##function) {                                             \
        wasmill_rt_self->input.type = WASMILL_RT_TYPE(input_type);                                 \
        wasmill_rt_self->input.handle = handler;                                                   \
        wasmill_rt_self->output = WASMILL_RT_TYPE(output_type);                                    \
        wasmill_rt_self->run = wasmill_rt_run_##function;                                          \
        wasmill_rt_register(wasmill_rt_self, #function, kind_name, state_type);                    \
    }                                                                                              \
    wasmill_rt_function wasmill_rt_fn_##function;                                                  \
    static void wasmill_rt_run_##function(__attribute__((unused)) uint32_t wasmill_rt_op,          \
                                          wasmill_str wasmill_rt_frames)

static inline void wasmill_rt_register(wasmill_rt_function *function, const char *name,
                                       const char *kind, const wasmill_rt_type *state) {
    if (!function->name) function->name = name;
    if (!function->state.type) function->state.type = state;
    function->kind = kind;
    WASMILL_RT_LINK(wasmill_rt_function, wasmill_rt.functions, function);
}

// Defines a handler, whose statements get the value as `wasmill_rt_value`.
#define WASMILL_RT_HANDLER(name, type, ...)                                                        \
    WASMILL_RT_HOT wasmill_status name(wasmill_rt_frame wasmill_rt_it,                             \
                                       __attribute__((unused)) void *wasmill_rt_acc) {             \
        WASMILL_RT_CTYPE(type) wasmill_rt_value;                                                   \
        if (wasmill_rt_read_value(WASMILL_RT_TYPE(type), wasmill_rt_it, &wasmill_rt_value))        \
            return WASMILL_RT_FAILED;                                                              \
        __VA_ARGS__                                                                                \
    }

// Declares `wasmill_rt_typed`. Through it, a parameter of another type is an error and no
// conversion.
#define WASMILL_RT_TYPED(function, ...) wasmill_status (*wasmill_rt_typed)(__VA_ARGS__) = function

// The handler for `wasmill_status function(TYPE value, OUT *out)`.
#define WASMILL_RT_EMITTING(name, function, type, out)                                             \
    WASMILL_RT_HANDLER(name, type, WASMILL_RT_TYPED(function, WASMILL_RT_CTYPE(type), out *);      \
                       out wasmill_rt_main = {WASMILL_RT_RECORD};                                  \
                       return wasmill_rt_typed(wasmill_rt_value, &wasmill_rt_main);)

WASMILL_RT_HOT wasmill_status wasmill_rt_read_value(const wasmill_rt_type *type,
                                                    wasmill_rt_frame frame, void *value) {
    if (!(frame.flags & WASMILL_RT_NULL)) return wasmill_rt_decode(type, frame.value, value);
    wasmill_rt_zero(type, value);
    return wasmill_rt.function->is_nullable ? WASMILL_OK : wasmill_error("the value is null");
}

#endif
