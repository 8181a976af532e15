// JSON: known cases, random structs read back, and damaged text.

#include <math.h>

#include "host.h"

typedef struct {
    wasmill_str name;
    bool is_on;
} inner;
WASMILL_STRUCT(inner, WASMILL_FIELD(name, text), WASMILL_FIELD(is_on, bool));

typedef struct {
    int64_t count;
    double ratio;
    inner part;
    wasmill_str rest;
} outer;
WASMILL_STRUCT(outer, WASMILL_FIELD(count, i64), WASMILL_FIELD(ratio, f64),
               WASMILL_FIELD(part, inner), WASMILL_FIELD(rest, json));

static bool same(wasmill_str left, wasmill_str right) {
    return left.len == right.len && memcmp(left.data, right.data, left.len) == 0;
}

static void only_json_is_accepted(void) {
    static const char *const valid[] = {"0", "-0.5E+3", " [ ] ",
                                        "{\"\" : {}, \"a\":[null ,true]}\n", "\"\\ud800\\/\""};
    static const char *const invalid[] = {
        "",        " ",          "01",    "-",  "1.",     ".5",      "1e",          "+1",
        "nul",     "truee",      "1 2",   "[",  "[1,]",   "[,]",     "[1 2]",       "[}",
        "{\"a\"}", "{\"a\":1,}", "{a:1}", "\"", "\"\t\"", "\"\\x\"", "\"\\u12g4\"", "\"\\u 123\""};
    wasmill_str json;
    for (size_t i = 0; i < sizeof valid / sizeof *valid; i++)
        CHECK(wasmill_json_read(json, wasmill_cstr(valid[i]), &json) == WASMILL_OK);
    for (size_t i = 0; i < sizeof invalid / sizeof *invalid; i++)
        CHECK(wasmill_json_read(json, wasmill_cstr(invalid[i]), &json) != WASMILL_OK);
}

static const char *refusal(wasmill_str json) {
    outer value;
    CHECK(wasmill_json_read(outer, json, &value) != WASMILL_OK);
    return wasmill_rt.error;
}

static void refusals_give_the_cause(void) {
    static const char *const cases[][2] = {
        {"[1,x]", "invalid JSON at byte 4"},
        {"[]", "the value must be an object, not []"},
        {"{\"count\":1,\"ratio\":1}", "`part` is missing"},
        {"{\"count\":null}", "`count` must be an integer of 64 bits, not null"},
        {"{\"count\":-9223372036854775809}",
         "`count` must be an integer of 64 bits, not -9223372036854775809"},
        {"{\"part\":{\"name\":\"\\ud800x\"}}", "`name` must be Unicode text, not \"\\ud800x\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_TEXT(refusal(wasmill_cstr(cases[i][0])), cases[i][1]);
    wasmill_str deep = wasmill_slice(memset(wasmill_alloc(100000), '[', 100000), 100000);
    CHECK_TEXT(refusal(deep), "the JSON is nested more than 1000 deep");
}

static void members_and_items_are_found(void) {
    wasmill_str object = wasmill_cstr(" {\"a\":{\"b\":0}, \"\\u0062\" : [1, \"],\" ,[]]}");
    CHECK(!wasmill_json_member(object, "c").data);
    wasmill_str array = wasmill_json_member(object, "b");
    CHECK(!wasmill_json_member(array, "").data);
    wasmill_json_iter iter = wasmill_json_iterate(array);
    CHECK(wasmill_json_next(&iter) && wasmill_equals(iter.value, "1"));
    CHECK(wasmill_json_next(&iter) && wasmill_equals(iter.value, "\"],\""));
    CHECK(wasmill_json_next(&iter) && wasmill_equals(iter.value, "[]"));
    CHECK(!wasmill_json_next(&iter));
}

static void zeros_and_short_numbers_are_written_plainly(void) {
    CHECK_TEXT(wasmill_json_write(outer, (outer){.count = INT64_MIN, .ratio = 0.1}).data,
               "{\"count\":-9223372036854775808,\"ratio\":0.1,\"part\":{\"name\":\"\",\"is_on\":"
               "false},\"rest\":null}");
}

static uint64_t random_bits(void) {
    return (uint64_t)below(1u << 31) << 33 ^ (uint64_t)below(1u << 31) << 11 ^ below(1u << 31);
}

static void a_struct_reads_back_and_damage_does_no_harm(void) {
    char name[20];
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = below(4) ? (char)below(128) : "\"\\"[below(2)];
    uint64_t bits = random_bits();
    outer sent = {(int64_t)random_bits() >> below(64),
                  0,
                  {wasmill_slice(name, below(20)), below(2)},
                  wasmill_cstr("[-1.5e3,{\"a\":\"\\ud83d\\ude00\"}]")},
          got;
    memcpy(&sent.ratio, &bits, 8);
    if (!isfinite(sent.ratio)) return;
    wasmill_str json = wasmill_json_write(outer, sent);
    CHECK(wasmill_json_read(outer, json, &got) == WASMILL_OK);
    CHECK(got.count == sent.count && got.ratio == sent.ratio && got.part.is_on == sent.part.is_on);
    CHECK(same(got.part.name, sent.part.name) && same(got.rest, sent.rest));

    // An exact copy, so that the sanitizer sees a read past its end.
    size_t len = below(4) ? json.len : 1 + below((uint32_t)json.len);
    char *damaged = memcpy(malloc(len), json.data, len);
    damaged[below((uint32_t)len)] = below(4) ? "\"\\u{}[],:d8e- "[below(14)] : (char)below(256);
    wasmill_json_member(wasmill_slice(damaged, len), "none");
    if (wasmill_json_read(outer, wasmill_slice(damaged, len), &got) == WASMILL_OK) {
        json = wasmill_json_write(outer, got);
        CHECK(wasmill_json_read(outer, json, &got) == WASMILL_OK);
        CHECK(same(wasmill_json_write(outer, got), json));
    }
    free(damaged);
    wasmill_rt_reset_scratch();
}

void test_json(void) {
    only_json_is_accepted();
    refusals_give_the_cause();
    members_and_items_are_found();
    zeros_and_short_numbers_are_written_plainly();
    for (int i = 0; i < 20000; i++) a_struct_reads_back_and_damage_does_no_harm();
}
