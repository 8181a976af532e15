// Named lists and maps.

#ifndef WASMILL_COLLECTIONS_H
#define WASMILL_COLLECTIONS_H

#include "state.h"

// These give a `process` function or an aggregate a named state, as the variable `FUNCTION_NAME`.
// A map's keys are `text`, `bytes` or `i64`.
#define WASMILL_LIST_STATE(function, name, type)                                                   \
    WASMILL_RT_NAMED(function, name, "list", item, bytes, type)
#define WASMILL_MAP_STATE(function, name, key, type)                                               \
    WASMILL_RT_NAMED(function, name, "map", value, key, type)

// Those that read return false if there is nothing, and else store a copy at each result.

#define wasmill_list_len(list) wasmill_rt_len(WASMILL_RT_OF(list, item))
#define wasmill_list_push(list, ...)                                                               \
    wasmill_rt_push(&(list)->state, WASMILL_RT_ADDRESS((list)->item, __VA_ARGS__))
#define wasmill_list_get(list, index, result)                                                      \
    wasmill_rt_item(&(list)->state, index, WASMILL_RT_RESULT_AT((list)->item, result))
// Keeps the items from `start` up to, and without, `end`. Both may be past the list's end.
#define wasmill_list_trim(list, start, end) wasmill_rt_trim(WASMILL_RT_OF(list, item), start, end)
// These give a wasmill_iter.
#define wasmill_list_iterate(list) wasmill_list_range(list, 0, UINT64_MAX)
#define wasmill_list_range(list, start, end) wasmill_rt_range(WASMILL_RT_OF(list, item), start, end)
#define wasmill_list_next(list, iter, result)                                                      \
    wasmill_rt_next_item(&(list)->state, iter, WASMILL_RT_RESULT_AT((list)->item, result))

#define wasmill_map_len(map) wasmill_rt_len(WASMILL_RT_OF(map, value))
#define wasmill_map_get(map, key, result)                                                          \
    wasmill_rt_get(WASMILL_RT_AT(map, key), WASMILL_RT_RESULT_AT((map)->value, result))
#define wasmill_map_contains(map, key) wasmill_rt_get(WASMILL_RT_AT(map, key), NULL)
#define wasmill_map_put(map, key, ...)                                                             \
    wasmill_rt_set(WASMILL_RT_AT(map, key), WASMILL_RT_ADDRESS((map)->value, __VA_ARGS__))
// Returns whether the key was there.
#define wasmill_map_remove(map, key) wasmill_rt_remove(WASMILL_RT_AT(map, key))
// These give a wasmill_iter, which goes in the order of the keys.
#define wasmill_map_iterate(map) wasmill_rt_entries(WASMILL_RT_OF(map, value), NULL)
#define wasmill_map_iterate_from(map, key) wasmill_rt_entries(WASMILL_RT_AT(map, key))
#define wasmill_map_next(map, iter, key_result, value_result)                                      \
    wasmill_rt_next_entry(&(map)->state, iter, WASMILL_RT_RESULT_AT((map)->key, key_result),       \
                          WASMILL_RT_RESULT_AT((map)->value, value_result))

// A place in a list or a map, until the function returns. It sees changes to later items and keys.
typedef struct {
    const wasmill_rt_state *state;
    uint64_t position, end; // in a list
    wasmill_str key;        // in a map
    uint8_t bound;          // 0 for the map's start, 1 for `key`, 2 for after it
    wasmill_str page;       // what is fetched and not yet read
    wasmill_rt_buffer memory;
    uint32_t page_size, writes;
} wasmill_iter;

// The state of a handle that has this role. `AT` adds the address of a key.
#define WASMILL_RT_OF(handle, role) ((void)sizeof((handle)->role), &(handle)->state)
#define WASMILL_RT_AT(map, wanted) WASMILL_RT_OF(map, value), WASMILL_RT_ADDRESS((map)->key, wanted)

static inline uint64_t wasmill_rt_len(wasmill_rt_state *state) {
    wasmill_rt_begin(state, WASMILL_RT_LEN);
    return (uint64_t)wasmill_rt_i64(wasmill_rt_send().data);
}

static inline void wasmill_rt_push(wasmill_rt_state *list, const void *item) {
    wasmill_rt_begin(list, WASMILL_RT_APPEND);
    wasmill_rt_add_value(list->type, item);
    wasmill_rt_send();
}

static inline void wasmill_rt_trim(wasmill_rt_state *list, uint64_t start, uint64_t end) {
    wasmill_rt_begin(list, WASMILL_RT_TRIM);
    wasmill_rt_add(&start, 8);
    wasmill_rt_add(&end, 8);
    wasmill_rt_send();
}

static inline bool wasmill_rt_remove(wasmill_rt_state *map, const void *key) {
    wasmill_rt_begin(map, WASMILL_RT_REMOVE);
    wasmill_rt_add_value(map->key, key);
    return wasmill_rt_send().len > 0;
}

static inline wasmill_str wasmill_rt_fetch_items(wasmill_rt_state *list, uint64_t start,
                                                 uint32_t count) {
    wasmill_rt_begin(list, WASMILL_RT_RANGE);
    wasmill_rt_add(&start, 8);
    wasmill_rt_add(&count, 4);
    return wasmill_rt_send();
}

static inline bool wasmill_rt_item(wasmill_rt_state *list, uint64_t index, void *result) {
    wasmill_str answer = wasmill_rt_fetch_items(list, index, 1);
    if (!answer.len) return false;
    wasmill_rt_copy_out(list, wasmill_rt_take_sized(&answer), result);
    return true;
}

static inline wasmill_iter wasmill_rt_range(const wasmill_rt_state *state, uint64_t start,
                                            uint64_t end) {
    wasmill_iter iter = {state, start, end, {"", 0}, 0, {"", 0}, {NULL, 0, 0}, 8, state->writes};
    return iter;
}

static inline wasmill_iter wasmill_rt_entries(const wasmill_rt_state *map, const void *first) {
    wasmill_iter iter = wasmill_rt_range(map, 0, 0);
    if (!first) return iter;
    wasmill_str key = wasmill_rt_encode(map->key, first);
    iter.key = wasmill_copy(key.data, key.len);
    iter.bound = 1;
    return iter;
}

// Pages start small and double, so that a loop that stops early or writes fetches little in vain.
static inline bool wasmill_rt_needs_page(const wasmill_rt_state *state, wasmill_iter *iter) {
    if (iter->state != state) wasmill_rt_fail("the iterator is not of the state `%s`", state->name);
    if (iter->writes != state->writes) iter->page_size = 1;
    else if (iter->page.len) return false;
    else if (iter->page_size < 1 << 16) iter->page_size *= 2;
    iter->writes = state->writes;
    return true;
}

// The last page's memory is used again, unless the function may still have strings in it.
static inline void wasmill_rt_set_page(wasmill_iter *iter, wasmill_str answer, bool is_borrowed) {
    wasmill_rt_buffer *memory = &iter->memory;
    if (is_borrowed || answer.len > memory->capacity) {
        memory->data = (char *)wasmill_alloc(answer.len);
        memory->capacity = answer.len;
    }
    if (answer.len) memcpy(memory->data, answer.data, answer.len);
    iter->page = wasmill_slice(memory->data, answer.len);
}

static inline bool wasmill_rt_next_item(wasmill_rt_state *list, wasmill_iter *iter, void *result) {
    bool needs_page = wasmill_rt_needs_page(list, iter);
    if (iter->position >= iter->end) return false;
    if (needs_page) {
        uint64_t left = iter->end - iter->position;
        uint32_t count = left < iter->page_size ? (uint32_t)left : iter->page_size;
        wasmill_rt_set_page(iter, wasmill_rt_fetch_items(list, iter->position, count),
                            wasmill_rt_borrows(list->type));
    }
    if (!iter->page.len) return false;
    iter->position++;
    wasmill_rt_decode_state(list, list->type, wasmill_rt_take_sized(&iter->page), result);
    return true;
}

static inline bool wasmill_rt_next_entry(wasmill_rt_state *map, wasmill_iter *iter, void *key,
                                         void *value) {
    if (wasmill_rt_needs_page(map, iter)) {
        wasmill_rt_begin(map, WASMILL_RT_ENTRIES);
        wasmill_rt_add(&iter->page_size, 4);
        wasmill_rt_add(&iter->bound, 1);
        wasmill_rt_add(iter->key.data, iter->key.len);
        wasmill_rt_set_page(iter, wasmill_rt_send(),
                            wasmill_rt_borrows(map->key) || wasmill_rt_borrows(map->type));
    }
    if (!iter->page.len) return false;
    iter->key = wasmill_rt_take_sized(&iter->page);
    iter->bound = 2;
    wasmill_rt_decode_state(map, map->key, iter->key, key);
    wasmill_rt_decode_state(map, map->type, wasmill_rt_take_sized(&iter->page), value);
    return true;
}

#endif
