// The config's parser: known cases, random documents read back, and damaged ones.

#include "host.h"

static struct {
    bool flag;
    int64_t count;
    double ratio;
    char text[512], json[2048];
} got;
static bool wants_file;

static void take(char *to, const char *kept) {
    strcpy(to, kept ? kept : "absent");
    free((char *)kept);
}

static wasmill_status configure(wasmill_config *config) {
    got.flag = wasmill_config_bool(config, "flag", true);
    got.count = wasmill_config_i64(config, "count", 7);
    got.ratio = wasmill_config_f64(config, "ratio", 0.5);
    take(got.text, wasmill_config_text(config, "text", NULL));
    take(got.json, wasmill_config_json(config, "json", NULL));
    if (wants_file) take(got.text, wasmill_file(config, "stop").data);
    return wasmill_config_has(config, "veto") ? wasmill_error("vetoed") : WASMILL_OK;
}

static wasmill_status configured(double value, wasmill_out_f64 *out) {
    wasmill_emit(out, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(configured, f64, f64);
WASMILL_OPEN(configured, configure);

static const char *open_with(const char *json) {
    add_text(CONFIG, NULL, json);
    return call("configured", OPEN);
}

static void refusals_name_the_key(void) {
    static const char *const cases[][2] = {
        {"{\"flag\":1}", "config: `flag` must be true or false, not 1"},
        {"{\"count\":\"5\"}", "config: `count` must be an integer of 64 bits, not \"5\""},
        {"{\"count\":5.0}", "config: `count` must be an integer of 64 bits, not 5.0"},
        {"{\"count\":9223372036854775808}",
         "config: `count` must be an integer of 64 bits, not 9223372036854775808"},
        {"{\"ratio\":1e999}", "config: `ratio` must be a number, not 1e999"},
        {"{\"text\":[]}", "config: `text` must be a string, not []"},
        {"{\"text\":\"\\u0000\"}", "config: `text` must be a string without NUL, not \"\\u0000\""},
        {"{\"json\":{\"flag\":1},\"fl\\u0061b\":1}", "config: unknown key `flab`"},
        {"{\"veto\":0}", "vetoed"},
        {"[]", "config: it is not a JSON object"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *reply = open_with(cases[i][0]);
        CHECK_TEXT(reply, wasmill_format("0:84 =%s;", cases[i][1]).data);
    }
}

static void absent_and_null_keys_take_the_default(void) {
    CHECK_TEXT(open_with("{\"count\":null,\"veto\":null}"), "");
    CHECK(got.flag && got.count == 7 && got.ratio == 0.5);
    CHECK_TEXT(got.text, "absent");
}

static void files_are_found_by_name(void) {
    wants_file = true;
    add_text(FILE_TAG, "stops", "no");
    CHECK_TEXT(open_with("{}"), "0:84 =the module has no file `stop`; add it to `files`;");
    add_text(FILE_TAG, "stop", "the\nof");
    CHECK_TEXT(open_with("{}"), "");
    CHECK_TEXT(got.text, "the\nof");
    wants_file = false;
}

// Appends a JSON string to `json`, and its meaning to `text`.
static void random_string(char *json, char *text) {
    static const char *const pieces[][2] = {
        {"a", "a"},         {"\\\"", "\""},   {"\\\\", "\\"},   {"\\/", "/"},
        {"]},:", "]},:"},   {"[{ ", "[{ "},   {"é", "é"},       {"\\b\\f\\n\\r\\t", "\b\f\n\r\t"},
        {"\\u001f", "\37"}, {"\\u00e9", "é"}, {"\\u20AC", "€"}, {"\\ud83d\\ude00", "😀"},
    };
    strcat(json, "\"");
    for (uint32_t left = below(5); left; left--) {
        uint32_t piece = below(sizeof pieces / sizeof *pieces);
        strcat(json, pieces[piece][0]);
        if (text) strcat(text, pieces[piece][1]);
    }
    strcat(json, "\"");
}

static void random_value(char *json, int depth) {
    uint32_t kind = below(depth < 3 ? 4 : 2);
    if (kind == 0) strcat(json, below(2) ? "-1.5e3" : "false");
    if (kind == 1) random_string(json, NULL);
    if (kind < 2) return;
    strcat(json, kind == 2 ? "[" : "{");
    for (uint32_t left = below(3); left; left--) {
        if (kind == 3) strcat(json, "\"count\": ");
        random_value(json, depth + 1);
        if (left > 1) strcat(json, ", ");
    }
    strcat(json, kind == 2 ? "]" : "}");
}

static void a_document_reads_back_and_damage_does_no_harm(void) {
    static const int64_t edges[] = {INT64_MIN, -1, 0, 9007199254740993, INT64_MAX};
    char json[4096], quoted[256] = "", text[256] = "", value[2048] = "";
    const char *gap = below(2) ? "" : " \n";
    bool flag = below(2);
    int64_t count = edges[below(5)];
    double ratio = (below(1u << 30) - 5e8) / (1 + below(1000));
    random_string(quoted, text);
    random_value(value, 0);
    size_t len = (size_t)sprintf(
        json, "%s{%s\"json\"%s:%s%s%s,\"text\":%s,\"flag\":%s,%s\"ratio\":%.17g,\"count\":%lld%s}",
        gap, gap, gap, gap, value, gap, quoted, flag ? "true" : "false", gap, ratio,
        (long long)count, gap);
    CHECK_TEXT(open_with(json), "");
    CHECK(got.flag == flag && got.count == count && got.ratio == ratio);
    CHECK_TEXT(got.text, text);
    CHECK_TEXT(got.json, value);

    for (int round = 0; round < 5; round++) {
        json[below((uint32_t)len)] = below(4) ? "\"\\u{}[],:d8"[below(12)] : (char)below(256);
        add_frame(CONFIG, NULL, NULL, json, below(2) ? len : below((uint32_t)len));
        const char *reply = call("configured", OPEN);
        CHECK(!*reply || strncmp(reply, "0:84 =config: ", 14) == 0);
    }
}

void test_config(void) {
    refusals_name_the_key();
    absent_and_null_keys_take_the_default();
    files_are_found_by_name();
    for (int i = 0; i < 5000; i++) a_document_reads_back_and_damage_does_no_harm();
}
