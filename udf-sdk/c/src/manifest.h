// The JSON that tells the host of the module's functions.

#ifndef WASMILL_MANIFEST_H
#define WASMILL_MANIFEST_H

#include "function.h"

#define WASMILL_RT_DESCRIBE(...) wasmill_rt_append(&wasmill_rt.json, wasmill_format(__VA_ARGS__))

// The type that all inputs can be read as.
static inline const char *wasmill_rt_common_type(const wasmill_rt_input *input) {
    const char *common = input->type->name;
    while ((input = input->next)) {
        const char *name = input->type->name;
        if (strcmp(common, name) == 0) continue;
        common = strstr("text json", common) && strstr("text json", name) ? "text" : "bytes";
    }
    return common;
}

static inline void wasmill_rt_describe_states(const wasmill_rt_function *function) {
    if (function->state.type) WASMILL_RT_DESCRIBE("\"state\":\"%s\",", function->state.type->name);
    if (function->state_version)
        WASMILL_RT_DESCRIBE("\"state_version\":%lu,", (unsigned long)function->state_version);
    if (function->migrates_from)
        WASMILL_RT_DESCRIBE("\"migrates_from\":[%s],", function->migrates_from);
    WASMILL_RT_DESCRIBE("\"states\":[");
    for (const wasmill_rt_state *state = function->states; state; state = state->next) {
        WASMILL_RT_DESCRIBE("{\"name\":\"%s\",\"kind\":\"%s\",", state->name, state->kind);
        if (strcmp(state->kind, "map") == 0)
            WASMILL_RT_DESCRIBE("\"key\":\"%s\",", state->key->name);
        WASMILL_RT_DESCRIBE("\"type\":\"%s\",\"migrates\":%s}%s", state->type->name,
                            state->migrate ? "true" : "false", state->next ? "," : "");
    }
    WASMILL_RT_DESCRIBE("],");
}

static inline void wasmill_rt_describe(const wasmill_rt_function *function) {
    WASMILL_RT_DESCRIBE("{\"name\":");
    wasmill_rt_quote(&wasmill_rt.json, wasmill_cstr(function->name));
    WASMILL_RT_DESCRIBE(",\"kind\":\"%s\",\"input\":\"%s\",\"output\":\"%s\",", function->kind,
                        wasmill_rt_common_type(&function->input), function->output->name);
    if (function->is_associative) WASMILL_RT_DESCRIBE("\"associative\":true,");
    if (function->merge) WASMILL_RT_DESCRIBE("\"merge\":true,");
    if (function->input.next) {
        WASMILL_RT_DESCRIBE("\"inputs\":[");
        for (const wasmill_rt_input *input = &function->input; input; input = input->next)
            WASMILL_RT_DESCRIBE("\"%s\"%s", input->type->name, input->next ? "," : "],");
    }
    wasmill_rt_describe_states(function);
    WASMILL_RT_DESCRIBE("\"outputs\":[");
    for (const wasmill_rt_output *output = function->outputs; output; output = output->next)
        WASMILL_RT_DESCRIBE("{\"name\":\"%s\",\"type\":\"%s\"}%s", output->name, output->type,
                            output->next ? "," : "");
    WASMILL_RT_DESCRIBE("]}%s", function->next ? "," : "");
}

static inline wasmill_str wasmill_rt_manifest(void) {
    wasmill_rt.json.len = 0;
    WASMILL_RT_DESCRIBE("{\"abi\":1,\"functions\":[");
    for (const wasmill_rt_function *function = wasmill_rt.functions; function;
         function = function->next)
        wasmill_rt_describe(function);
    WASMILL_RT_DESCRIBE("]}");
    return wasmill_rt_content(&wasmill_rt.json);
}

#endif
