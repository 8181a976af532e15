// A step's config and a module's files.

#ifndef WASMILL_CONFIG_H
#define WASMILL_CONFIG_H

#include "function.h"

// Runs `wasmill_status hook(wasmill_config *config)` in each instance, before its first record.
//
// Once the hook returns, the job is refused if a value had the wrong type, a file was missing, or
// the config has a key that the hook did not ask for. Strings end in NUL and are yours to keep.
#define WASMILL_OPEN(function, hook) WASMILL_RT_OPTION(function, open, hook)

typedef struct wasmill_rt_member {
    wasmill_str key, json;
    bool is_known;
    struct wasmill_rt_member *next;
} wasmill_rt_member;

struct wasmill_config {
    wasmill_str frames;
    wasmill_rt_member *members;
    const char *error; // the first
};

// The JSON for `key`, which is empty if that is absent or null.
static inline wasmill_str wasmill_rt_member_json(wasmill_config *config, const char *key) {
    for (wasmill_rt_member *member = config->members; member; member = member->next) {
        if (!wasmill_equals(member->key, key)) continue;
        member->is_known = true;
        if (!wasmill_equals(member->json, "null")) return member->json;
    }
    return wasmill_cstr("");
}

// Keeps the last error for when the hook has returned.
static inline bool wasmill_rt_config_ok(wasmill_config *config, wasmill_status status) {
    if (status && !config->error)
        config->error = wasmill_format("config: %s", wasmill_rt.error).data;
    return !status;
}

static inline bool wasmill_rt_config_read(wasmill_config *config, const char *key,
                                          const wasmill_rt_type *type, void *result) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    return json.len && wasmill_rt_config_ok(config, wasmill_rt_parse(type, key, json, result));
}

static inline bool wasmill_config_has(wasmill_config *config, const char *key) {
    return wasmill_rt_member_json(config, key).len > 0;
}

static inline bool wasmill_config_bool(wasmill_config *config, const char *key, bool absent) {
    bool value = false;
    return wasmill_rt_config_read(config, key, WASMILL_RT_TYPE(bool), &value) ? value : absent;
}

static inline int64_t wasmill_config_i64(wasmill_config *config, const char *key, int64_t absent) {
    int64_t value = 0;
    return wasmill_rt_config_read(config, key, WASMILL_RT_TYPE(i64), &value) ? value : absent;
}

static inline double wasmill_config_f64(wasmill_config *config, const char *key, double absent) {
    double value = 0;
    return wasmill_rt_config_read(config, key, WASMILL_RT_TYPE(f64), &value) ? value : absent;
}

static inline const char *wasmill_config_text(wasmill_config *config, const char *key,
                                              const char *absent) {
    wasmill_str text = wasmill_cstr("");
    if (!wasmill_rt_config_read(config, key, WASMILL_RT_TYPE(text), &text)) return absent;
    if (!memchr(text.data, 0, text.len)) return wasmill_rt_keep(text);
    wasmill_str json = wasmill_rt_member_json(config, key);
    wasmill_rt_config_ok(config, wasmill_rt_mismatch(key, "a string without NUL", json));
    return absent;
}

// Any value, such as an array or a table, as JSON.
static inline const char *wasmill_config_json(wasmill_config *config, const char *key,
                                              const char *absent) {
    wasmill_str json = wasmill_rt_member_json(config, key);
    return json.len ? wasmill_rt_keep(json) : absent;
}

// One of the module's `files`.
static inline wasmill_str wasmill_file(wasmill_config *config, const char *name) {
    wasmill_str file = wasmill_rt_find(config->frames, WASMILL_RT_FILE, name);
    if (!file.data && !config->error)
        config->error = wasmill_format("the module has no file `%s`; add it to `files`", name).data;
    return wasmill_slice(wasmill_rt_keep(file), file.len);
}

static inline wasmill_status wasmill_rt_configure(wasmill_status (*hook)(wasmill_config *),
                                                  wasmill_str frames) {
    wasmill_config config = {frames, NULL, NULL};
    wasmill_str json = wasmill_rt_find(frames, WASMILL_RT_CONFIG, "");
    if (json.len && (wasmill_rt_check_json(&json) || json.data[0] != '{'))
        return wasmill_error("config: it is not a JSON object");
    wasmill_rt_member **end = &config.members;
    for (wasmill_json_iter iter = wasmill_json_iterate(json); wasmill_json_next(&iter);) {
        wasmill_rt_member member = {iter.name, iter.value, false, NULL};
        *end = (wasmill_rt_member *)memcpy(wasmill_alloc(sizeof member), &member, sizeof member);
        end = &(*end)->next;
    }

    wasmill_status status = hook(&config);
    if (config.error) return wasmill_error("%s", config.error);
    for (wasmill_rt_member *member = config.members; member && !status; member = member->next)
        if (!member->is_known)
            status = wasmill_error("config: unknown key `%.*s`", WASMILL_ARG(member->key));
    return status;
}

#endif
