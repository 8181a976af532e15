// The functions of an SDK with named states. `../../states.test.toml` tests them.

#include <assert.h>

#include "command.h"
#include "wasmill.h"

static void add_word(wasmill_str *line, wasmill_str word) {
    *line =
        wasmill_format("%.*s%s%.*s", WASMILL_ARG(*line), line->len ? " " : "", WASMILL_ARG(word));
}

static void add_entry(wasmill_str *line, wasmill_str key, wasmill_str value) {
    add_word(line, wasmill_format("%.*s=%.*s", WASMILL_ARG(key), WASMILL_ARG(value)));
}

WASMILL_VALUE_STATE(store, last, text);
WASMILL_LIST_STATE(store, items, i64);
WASMILL_MAP_STATE(store, index, text, i64);
WASMILL_MAP_STATE(store, ranks, i64, text);

static wasmill_str items_in(wasmill_iter iter) {
    wasmill_str line = wasmill_cstr("");
    for (int64_t item; wasmill_list_next(store_items, &iter, &item);)
        add_word(&line, decimal(item));
    return line;
}

// These carry out a command, or return false if it is not theirs.

static bool on_value(wasmill_str verb, wasmill_str rest, wasmill_out_text *out) {
    wasmill_str last;
    if (wasmill_equals(verb, "set")) wasmill_set(store_last, rest);
    else if (wasmill_equals(verb, "unset")) wasmill_clear(store_last);
    else if (!wasmill_equals(verb, "get")) return false;
    else wasmill_emit(out, wasmill_get(store_last, &last) ? last : wasmill_cstr("none"));
    return true;
}

static bool on_list(wasmill_str verb, wasmill_str rest, wasmill_out_text *out) {
    int64_t first = cut_number(&rest), second = cut_number(&rest);
    if (wasmill_equals(verb, "push")) {
        wasmill_list_push(store_items, first);
    } else if (wasmill_equals(verb, "fill")) {
        for (int64_t item = 0; item < first; item++) wasmill_list_push(store_items, item);
    } else if (wasmill_equals(verb, "len")) {
        wasmill_emit(out, decimal(wasmill_list_len(store_items)));
    } else if (wasmill_equals(verb, "range")) {
        wasmill_emit(out, items_in(wasmill_list_range(store_items, first, second)));
    } else if (wasmill_equals(verb, "trim")) {
        wasmill_list_trim(store_items, first, second);
    } else if (wasmill_equals(verb, "sum")) {
        int64_t sum = 0;
        wasmill_iter iter = wasmill_list_iterate(store_items);
        for (int64_t item; wasmill_list_next(store_items, &iter, &item);) sum += item;
        wasmill_emit(out, decimal(sum));
    } else if (wasmill_equals(verb, "clear")) {
        wasmill_clear(store_items);
    } else {
        return false;
    }
    return true;
}

static bool on_map(wasmill_str verb, wasmill_str rest, wasmill_out_text *out) {
    wasmill_str word = cut(&rest, ' '), line = wasmill_cstr("");
    int64_t number;
    if (wasmill_equals(verb, "put")) {
        wasmill_map_put(store_index, word, cut_number(&rest));
    } else if (wasmill_equals(verb, "at")) {
        bool is_there = wasmill_map_get(store_index, word, &number);
        wasmill_emit(out, is_there ? decimal(number) : wasmill_cstr("none"));
    } else if (wasmill_equals(verb, "del")) {
        wasmill_emit(out, wasmill_json_write(bool, wasmill_map_remove(store_index, word)));
    } else if (wasmill_equals(verb, "size")) {
        wasmill_emit(out, decimal(wasmill_map_len(store_index)));
    } else if (wasmill_equals(verb, "entries")) {
        wasmill_iter iter = wasmill_map_iterate(store_index);
        while (wasmill_map_next(store_index, &iter, &word, &number))
            add_entry(&line, word, decimal(number));
        wasmill_emit(out, line);
    } else if (wasmill_equals(verb, "rank")) {
        wasmill_map_put(store_ranks, cut_number(&word), rest);
    } else if (wasmill_equals(verb, "ranks")) {
        wasmill_iter iter = wasmill_map_iterate_from(store_ranks, cut_number(&word));
        while (wasmill_map_next(store_ranks, &iter, &number, &word))
            add_entry(&line, decimal(number), word);
        wasmill_emit(out, line);
    } else {
        return false;
    }
    return true;
}

// Carries out a command on its states. `spoil` and `crash` write first, and then fail.
static wasmill_status store(wasmill_str command, wasmill_out_text *out) {
    wasmill_str verb = cut(&command, ' ');
    if (on_value(verb, command, out) || on_list(verb, command, out) || on_map(verb, command, out))
        return WASMILL_OK;
    if (wasmill_equals(verb, "flush")) {
        wasmill_set_timer(WASMILL_EVENT_TIME, cut_number(&command), wasmill_cstr(""));
        return WASMILL_OK;
    }
    if (!wasmill_equals(verb, "spoil") && !wasmill_equals(verb, "crash"))
        return wasmill_error("no such command");
    wasmill_set(store_last, wasmill_cstr("spoilt"));
    wasmill_list_push(store_items, -1);
    wasmill_map_put(store_index, wasmill_cstr("spoilt"), -1);
    assert(!wasmill_equals(verb, "crash") && "asked to crash");
    return wasmill_error("asked to fail");
}

static wasmill_status flush(wasmill_timer timer, wasmill_out_text *out) {
    (void)timer;
    wasmill_emit(out, items_in(wasmill_list_iterate(store_items)));
    wasmill_clear(store_items);
    return WASMILL_OK;
}
WASMILL_PROCESS(store, text, text);
WASMILL_ON_TIMER(store, flush);

WASMILL_LIST_STATE(relabel, labels, text);
WASMILL_VALUE_STATE(relabel, kept, i64);

static wasmill_status relabel(wasmill_str label, wasmill_out_text *out) {
    wasmill_list_push(relabel_labels, label);
    int64_t kept;
    wasmill_str line = wasmill_get(relabel_kept, &kept) ? decimal(kept) : wasmill_cstr("none");
    wasmill_iter iter = wasmill_list_iterate(relabel_labels);
    while (wasmill_list_next(relabel_labels, &iter, &label)) add_word(&line, label);
    wasmill_emit(out, line);
    return WASMILL_OK;
}

static wasmill_status mark_as_old(wasmill_old_state old, wasmill_str *label) {
    *label = wasmill_format("v1:%.*s", WASMILL_ARG(old.bytes));
    return WASMILL_OK;
}
WASMILL_PROCESS(relabel, text, text);
WASMILL_STATE_VERSION(relabel, 2);
WASMILL_MIGRATES_FROM(relabel, 1);
WASMILL_MIGRATE_NAMED(relabel, labels, mark_as_old);

WASMILL_MAP_STATE(visitors, seen, text, i64);

static void count_visits(wasmill_str name, int64_t visits) {
    int64_t before = 0;
    wasmill_map_get(visitors_seen, name, &before);
    wasmill_map_put(visitors_seen, name, before + visits);
}

static wasmill_status visitors_add(int64_t *count, wasmill_str name) {
    ++*count;
    count_visits(name, 1);
    return wasmill_equals(name, "fail") ? wasmill_error("asked to fail") : WASMILL_OK;
}

static wasmill_status visitors_merge(int64_t *count, int64_t other) {
    *count += other;
    wasmill_iter iter = wasmill_map_iterate(wasmill_other(visitors_seen));
    wasmill_str name;
    int64_t visits;
    while (wasmill_map_next(wasmill_other(visitors_seen), &iter, &name, &visits))
        count_visits(name, visits);
    return WASMILL_OK;
}

static wasmill_status visitors_result(int64_t count, wasmill_out_text *out) {
    wasmill_iter iter = wasmill_map_iterate(visitors_seen);
    wasmill_str line = decimal(count), name;
    int64_t visits;
    while (wasmill_map_next(visitors_seen, &iter, &name, &visits))
        add_entry(&line, name, decimal(visits));
    wasmill_emit(out, line);
    return WASMILL_OK;
}
WASMILL_AGGREGATE(visitors, visitors_add, visitors_result, text, i64, text);
WASMILL_MERGE(visitors, visitors_merge);

WASMILL_STATE(bulky, bytes);

// Appends so many bytes to its plain state. For a negative count it appends one, and then fails.
static wasmill_status bulky(wasmill_str text, wasmill_out_i64 *out) {
    int64_t count = cut_number(&text);
    wasmill_str state = wasmill_cstr("");
    wasmill_get(bulky_state, &state);
    state = wasmill_format("%.*s%*s", WASMILL_ARG(state), count < 0 ? 1 : (int)count, "");
    wasmill_set(bulky_state, state);
    if (count < 0) return wasmill_error("asked to fail");
    wasmill_emit(out, state.len);
    return WASMILL_OK;
}
WASMILL_PROCESS(bulky, text, i64);

WASMILL_STATE(is_new, i64);

static wasmill_status is_new(wasmill_str value, wasmill_out_i64 *out) {
    (void)value;
    int64_t mark;
    wasmill_emit(out, !wasmill_get(is_new_state, &mark));
    wasmill_set(is_new_state, 1);
    return WASMILL_OK;
}
WASMILL_PROCESS(is_new, text, i64);
