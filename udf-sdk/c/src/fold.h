// Functions that fold a key's records into an accumulator.

#ifndef WASMILL_FOLD_H
#define WASMILL_FOLD_H

#include "flat_map.h"

// Do not write to the bytes of an accumulator's string. Point it at the new value, which the SDK
// then copies.

// Exports `wasmill_status function(TYPE *total, TYPE next)`, which folds `next` into `*total`.
#define WASMILL_REDUCE(function, type)                                                             \
    typedef WASMILL_RT_CTYPE(type) wasmill_rt_plain_##function;                                    \
    WASMILL_RT_FOLDING(wasmill_rt_step_##function, function, type, wasmill_rt_plain_##function)    \
    WASMILL_RT_DECLARE(function, "reduce", type, type, WASMILL_RT_TYPE(type), NULL) {              \
        WASMILL_RT_FOLD(type, true, wasmill_rt_step_##function);                                   \
    }                                                                                              \
    WASMILL_RT_ENTRY(function)

// Exports an aggregate called `name`, whose accumulator starts as zeros:
//
//     wasmill_status add(STATE *accumulator, INPUT value);
//     wasmill_status result(STATE accumulator, wasmill_out_OUTPUT *out);
#define WASMILL_AGGREGATE(name, add, result, input, state, output)                                 \
    typedef WASMILL_RT_CTYPE(state) wasmill_rt_plain_##name;                                       \
    WASMILL_RT_FOLDING(wasmill_rt_step_##name, add, input, wasmill_rt_plain_##name)                \
    WASMILL_RT_EMITTING(wasmill_rt_result_##name, result, state, wasmill_out_##output)             \
    WASMILL_RT_DECLARE(name, "aggregate", input, output, WASMILL_RT_TYPE(state), NULL) {           \
        if (wasmill_rt_op == WASMILL_RT_RESULT)                                                    \
            wasmill_rt_flat_map(wasmill_rt_frames, wasmill_rt_result_##name);                      \
        else WASMILL_RT_FOLD(state, false, wasmill_rt_step_##name);                                \
    }                                                                                              \
    WASMILL_RT_ENTRY(name)

// Gives an aggregate `wasmill_status hook(STATE *accumulator, STATE other)`, which session windows
// and combining need. Put it below WASMILL_AGGREGATE.
#define WASMILL_MERGE(name, hook)                                                                  \
    static wasmill_status wasmill_rt_merge_##name(wasmill_rt_frame wasmill_rt_it,                  \
                                                  void *wasmill_rt_acc) {                          \
        WASMILL_RT_TYPED(hook, wasmill_rt_plain_##name *, wasmill_rt_plain_##name);                \
        wasmill_rt_plain_##name wasmill_rt_other;                                                  \
        if (wasmill_rt_read_value(wasmill_rt.function->state.type, wasmill_rt_it,                  \
                                  &wasmill_rt_other))                                              \
            return WASMILL_RT_FAILED;                                                              \
        return wasmill_rt_typed((wasmill_rt_plain_##name *)wasmill_rt_acc, wasmill_rt_other);      \
    }                                                                                              \
    WASMILL_RT_OPTION(name, merge, wasmill_rt_merge_##name)

// Gives an aggregate `void hook(STATE *accumulator)`, which sets up each new accumulator.
#define WASMILL_CREATE(name, hook)                                                                 \
    static void wasmill_rt_create_##name(void *wasmill_rt_acc) {                                   \
        void (*wasmill_rt_typed)(wasmill_rt_plain_##name *) = hook;                                \
        wasmill_rt_typed((wasmill_rt_plain_##name *)wasmill_rt_acc);                               \
    }                                                                                              \
    WASMILL_RT_OPTION(name, create, wasmill_rt_create_##name)

// Says that neither the grouping nor the order of records changes the result.
#define WASMILL_ASSOCIATIVE(function) WASMILL_RT_OPTION(function, is_associative, true)

// The handler for `wasmill_status function(ACCUMULATOR *accumulator, TYPE value)`.
#define WASMILL_RT_FOLDING(name, function, type, accumulator)                                      \
    WASMILL_RT_HANDLER(name, type,                                                                 \
                       WASMILL_RT_TYPED(function, accumulator *, WASMILL_RT_CTYPE(type));          \
                       return wasmill_rt_typed((accumulator *)wasmill_rt_acc, wasmill_rt_value);)

#define WASMILL_RT_FOLD(type, is_reduce, add)                                                      \
    do {                                                                                           \
        WASMILL_RT_CTYPE(type) wasmill_rt_total, wasmill_rt_copy;                                  \
        wasmill_rt_fold(wasmill_rt_op, wasmill_rt_frames, WASMILL_RT_TYPE(type), is_reduce, add,   \
                        &wasmill_rt_total, &wasmill_rt_copy);                                      \
    } while (0)

WASMILL_RT_HOT wasmill_status wasmill_rt_fold_one(wasmill_rt_frame frame,
                                                  const wasmill_rt_type *type, bool is_reduce,
                                                  wasmill_rt_handler *add, bool is_first,
                                                  void *total) {
    const wasmill_rt_function *function = wasmill_rt.function;
    bool is_merge = !is_reduce && frame.tag == WASMILL_RT_MERGE;
    // With named states, `merge` has to run in order to copy them.
    if (is_first && (is_reduce || (is_merge && !function->states)))
        return wasmill_rt_read_value(type, frame, total);
    if (is_first && function->create) function->create(total);
    if (!is_merge) return add(frame, total);
    return function->merge ? function->merge(frame, total)
                           : wasmill_error("the aggregate has no WASMILL_MERGE");
}

WASMILL_RT_HOT void wasmill_rt_answer_state(uint32_t input, const wasmill_rt_type *type,
                                            const void *value) {
    wasmill_rt_answer(input, WASMILL_RT_STATE, wasmill_rt_encode(type, value));
}

// The function works on `copy`. An accumulator owns no memory, so a failure leaves nothing to undo.
WASMILL_RT_HOT void wasmill_rt_fold(uint32_t op, wasmill_str frames, const wasmill_rt_type *type,
                                    bool is_reduce, wasmill_rt_handler *add, void *total,
                                    void *copy) {
    bool is_first = true, is_readable = true;
    bool is_unsent = false; // whether the reply lacks the total, which is that after input `last`
    uint32_t last = 0;
    wasmill_rt_zero(type, total);
    const char *at = frames.data, *end = at + frames.len;
    for (uint32_t index = 0; at < end; index++) {
        wasmill_rt_frame frame = wasmill_rt_advance(&at, index);
        if (frame.tag == WASMILL_RT_STATE) {
            if (is_unsent) wasmill_rt_answer_state(last, type, total);
            is_unsent = false;
            is_first = frame.flags & WASMILL_RT_NULL;
            is_readable = is_first || !wasmill_rt_decode(type, frame.value, total);
            if (is_first || !is_readable) wasmill_rt_zero(type, total);
            else if (type->kind == WASMILL_RT_STRUCT) wasmill_rt_retain(type, total);
        }
        if (frame.tag != WASMILL_RT_RECORD && frame.tag != WASMILL_RT_MERGE) continue;
        memcpy(copy, total, type->size);
        wasmill_status status =
            is_readable ? wasmill_rt_fold_one(frame, type, is_reduce, add, is_first, copy)
                        : wasmill_error("the key's state does not have the function's type");
        if (status) {
            if (is_unsent) wasmill_rt_answer_state(last, type, total);
            is_unsent = false;
            wasmill_rt_answer_error(index);
        } else {
            wasmill_rt_retain(type, copy);
            memcpy(total, copy, type->size);
            is_first = false;
            last = index;
            is_unsent = op != WASMILL_RT_SCAN;
            if (!is_unsent) wasmill_rt_answer_state(index, type, total);
        }
        wasmill_rt_reset_scratch();
    }
    if (is_unsent) wasmill_rt_answer_state(last, type, total);
}

#endif
