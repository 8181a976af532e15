// Replies of each kind of function.

#include "host.h"

WASMILL_OUTPUT(route, keys, text);

static wasmill_status route(wasmill_str value, wasmill_out_bytes *out) {
    int64_t time;
    if (wasmill_time(&time)) wasmill_emit_at(out, time - 1, value);
    else wasmill_emit(out, value);
    if (wasmill_key().data) wasmill_emit_keyed(route_keys, value, wasmill_key());
    return value.len == 3 && !memcmp(value.data, "bad", 3) ? wasmill_error("no") : WASMILL_OK;
}
WASMILL_FLAT_MAP(route, bytes, bytes);

// Appends `next`, except that "-" drops the first byte in place, and "!" fails.
static wasmill_status edit(wasmill_str *total, wasmill_str next) {
    bool drops = next.data[0] == '-' && total->len;
    if (drops) *total = wasmill_slice(total->data + 1, total->len - 1);
    else *total = wasmill_format("%.*s%.*s", WASMILL_ARG(*total), WASMILL_ARG(next));
    return next.data[0] == '!' ? wasmill_error("no") : WASMILL_OK;
}
WASMILL_REDUCE(edit, text);

static wasmill_status sum(int64_t *total, int64_t next) {
    return __builtin_add_overflow(*total, next, total) ? wasmill_error("no") : WASMILL_OK;
}
WASMILL_REDUCE(sum, i64);

static void start_at_a(wasmill_str *text) { *text = wasmill_cstr("a"); }

static wasmill_status emit_text(wasmill_str text, wasmill_out_text *out) {
    wasmill_emit(out, text);
    return WASMILL_OK;
}
WASMILL_AGGREGATE(edits, edit, emit_text, text, text, text);
WASMILL_CREATE(edits, start_at_a);
WASMILL_MERGE(edits, edit);

WASMILL_STATE(swap, json);

// Emits the state and then replaces it. `false` fails after that, and `null` clears it.
static wasmill_status swap(wasmill_str value, wasmill_out_json *out) {
    wasmill_str old;
    bool has_old = wasmill_get(swap_state, &old);
    if (wasmill_equals(value, "null")) wasmill_clear(swap_state);
    else wasmill_set(swap_state, value);
    if (has_old) wasmill_emit(out, old);
    return wasmill_equals(value, "false") ? wasmill_error("no") : WASMILL_OK;
}
WASMILL_PROCESS(swap, json, json);

static void a_first_merge_takes_the_other_accumulator(void) {
    add_text(STATE, "k", NULL);
    add_text(MERGE, "k", "ab");
    add_text(MERGE, "k", "c");
    add_text(STATE, "l", NULL);
    add_text(RECORD, "l", "!");
    add_text(RECORD, "l", "d");
    CHECK_TEXT(call("edits", APPLY), "2:80 =abc;4:84 =no;5:80 =ad;");
    add_text(RECORD, "k", "abc");
    CHECK_TEXT(call("edits", RESULT), "0:0 =abc;");
}

static void a_failed_event_leaves_the_state(void) {
    static const char *const values[] = {"2", "false", "{", "3", "null", "4"};
    add_text(STATE, "k", "1");
    for (int i = 0; i < 6; i++) add_text(RECORD, "k", values[i]);
    CHECK_TEXT(call("swap", APPLY), "1:0 =1;1:80 =2;2:84 =no;3:84 =invalid JSON: it ends too soon;"
                                    "4:0 =2;4:80 =3;5:0 =3;5:80 =;6:80 =4;");
}

static void a_state_with_no_migration_must_fit(void) {
    add_text(STATE, "k", "12345678");
    add_text(STATE, "l", "short");
    CHECK_TEXT(call("sum", MIGRATE),
               "0:80 =12345678;"
               "1:84 =the state needs a WASMILL_MIGRATE: the value is not a number;");
}

static void a_failed_record_takes_back_its_output(void) {
    int64_t time = INT64_MAX;
    CHECK_TEXT(call("route", OPEN), "");
    add_frame(RECORD, "k", &time, "a", 1);
    add_frame(WATERMARK, NULL, &time, "", 0);
    add_text(RECORD, "k", "bad");
    add_text(RECORD, NULL, NULL);
    add_text(RECORD, NULL, "");
    CHECK_TEXT(call("route", APPLY),
               "0:0 @9223372036854775806=a;0:1 a=k;2:84 =no;3:84 =the value is null;4:0 =;");
}

static void strings_of_every_length_are_copied(void) {
    char text[101] = "", wanted[512];
    for (size_t len = 0; len < 100; text[len++] = (char)('0' + below(75))) {
        add_text(RECORD, text, text);
        sprintf(wanted, "0:0 =%s;0:1 %s=%s;", text, text, text);
        CHECK_TEXT(call("route", APPLY), wanted);
    }
}

static void a_failed_step_leaves_the_total(void) {
    int64_t values[] = {INT64_MAX - 1, 1, 1, -2};
    add_text(STATE, "k", NULL);
    for (int i = 0; i < 4; i++) add_frame(RECORD, "k", NULL, &values[i], 8);
    add_text(STATE, "k", "short");
    add_frame(RECORD, "k", NULL, values, 8);
    CHECK_TEXT(call("sum", APPLY), "2:80 =ffffffffffffff7f;3:84 =no;4:80 =fdffffffffffff7f;"
                                   "6:84 =the key's state does not have the function's type;");
}

static void reduce_agrees_with_a_model(uint32_t op) {
    static const char *const steps[] = {"a", "-", "!", NULL,
                                        "a longer piece than thirty-two bytes"};
    static char wanted[1 << 16];
    char total[2048], unsent[4096] = "", *to = wanted;
    bool has_total = false;
    for (int index = 0; index < 40; index++) {
        const char *next = steps[below(5)];
        if (index == 0 || below(15) == 0) {
            add_text(STATE, "k", next);
            strcpy(total, (has_total = next) ? next : "");
            to += sprintf(to, "%s", unsent);
            unsent[0] = 0;
            continue;
        }
        add_text(below(2) ? RECORD : MERGE, "k", next);
        if (op == SCAN || !next || (has_total && *next == '!')) to += sprintf(to, "%s", unsent);
        if (!next || (has_total && *next == '!')) {
            to += sprintf(to, "%d:84 =%s;", index, next ? "no" : "the value is null");
            unsent[0] = 0;
            continue;
        }
        if (*next == '-' && *total) memmove(total, total + 1, strlen(total));
        else strcat(total, next);
        has_total = true;
        sprintf(unsent, "%d:80 =%s;", index, total);
    }
    strcpy(to, unsent);
    CHECK_TEXT(call("edit", op), wanted);
}

static void scratch_memory_is_aligned_and_does_not_overlap(void) {
    wasmill_str pieces[20];
    for (int i = 0; i < 20; i++) {
        size_t size = below(1u << below(14));
        pieces[i] = wasmill_slice(memset(wasmill_alloc(size), i, size), size);
        CHECK((uintptr_t)pieces[i].data % _Alignof(max_align_t) == 0);
    }
    for (int i = 0; i < 20; i++)
        for (size_t at = 0; at < pieces[i].len; at++) CHECK(pieces[i].data[at] == i);
    wasmill_rt_reset_scratch();
}

static void cpp_shares_the_module_with_c(void) {
    wasmill_str manifest = wasmill_rt_manifest();
    CHECK(strstr(wasmill_copy(manifest.data, manifest.len).data,
                 "{\"name\":\"greet\",\"kind\":\"flat_map\",\"input\":\"text\",\"output\":\"text\","
                 "\"states\":[],\"outputs\":[{\"name\":\"lengths\",\"type\":\"i64\"}]}"));
    CHECK_TEXT(call("greet", OPEN), "");
    add_text(RECORD, NULL, "Al");
    CHECK_TEXT(call("greet", APPLY), "0:0 Al=hello Al;0:0 Al=hi Al;0:0 @1000=a literal;"
                                     "0:0 Al@1000=Al;0:1 =0200000000000000;");
}

void test_calls(void) {
    a_failed_record_takes_back_its_output();
    strings_of_every_length_are_copied();
    a_failed_step_leaves_the_total();
    a_first_merge_takes_the_other_accumulator();
    a_failed_event_leaves_the_state();
    a_state_with_no_migration_must_fit();
    for (int i = 0; i < 500; i++) reduce_agrees_with_a_model(i % 2 ? APPLY : SCAN);
    for (int i = 0; i < 200; i++) scratch_memory_is_aligned_and_does_not_overlap();
    cpp_shares_the_module_with_c();
}
