// The further functions of an SDK with every kind and hook. `../../kinds.test.toml` tests them.

#include <inttypes.h>
#include <time.h>

#include "command.h"
#include "wasmill.h"

static wasmill_status echo_json(wasmill_str value, wasmill_str *result) {
    *result = value;
    return WASMILL_OK;
}
WASMILL_MAP(echo_json, json, json);

static wasmill_status initial(wasmill_str word, wasmill_str *key) {
    size_t len = word.len > 0;
    while (len < word.len && (word.data[len] & 0xC0) == 0x80) len++;
    *key = wasmill_slice(word.data, len);
    return WASMILL_OK;
}
WASMILL_MAP(initial, text, text);

WASMILL_OUTPUT(route, negative, text);

static wasmill_status route(int64_t number, wasmill_out_i64 *out) {
    if (number < 0) wasmill_emit(route_negative, wasmill_format("%" PRId64, number));
    else wasmill_emit(out, number);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(route, i64, i64);

static wasmill_status forward(wasmill_str value, wasmill_out_bytes *out) {
    wasmill_options options = {.headers = wasmill_get_headers()};
    if (wasmill_is_null()) wasmill_emit_null(out, &options);
    else wasmill_emit_with(out, &options, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(forward, bytes, bytes);
WASMILL_NULLABLE(forward);

static wasmill_status strip(wasmill_str value, wasmill_out_text *out) {
    wasmill_emit_with(out, &(wasmill_options){.clear_key = true, .clear_time = true}, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(strip, text, text);

static wasmill_str stop_words;

static wasmill_status load(wasmill_config *config) {
    stop_words = wasmill_file(config, "stop");
    return WASMILL_OK;
}

static wasmill_status is_rare(wasmill_str word, bool *keep) {
    *keep = true;
    for (wasmill_str rest = stop_words; *keep && rest.len;)
        *keep = !wasmill_equals(word, cut(&rest, '\n').data);
    return WASMILL_OK;
}
WASMILL_FILTER(is_rare, text);
WASMILL_OPEN(is_rare, load);

// The language's own clock, in epoch milliseconds.
static wasmill_status read_clock(wasmill_str value, int64_t *millis) {
    (void)value;
    struct timespec now;
    if (!timespec_get(&now, TIME_UTC)) return wasmill_error("there is no clock");
    *millis = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    return WASMILL_OK;
}
WASMILL_MAP(read_clock, text, i64);
WASMILL_NAME(read_clock, "now");

typedef struct {
    int64_t sum, count;
} totals;
WASMILL_STRUCT(totals, WASMILL_FIELD(sum, i64), WASMILL_FIELD(count, i64));

typedef struct {
    wasmill_str key, window;
    int64_t sum, count;
} summary;
WASMILL_STRUCT(summary, WASMILL_FIELD(key, text), WASMILL_FIELD(sum, i64),
               WASMILL_FIELD(count, i64), WASMILL_FIELD(window, json));

static wasmill_status stats_merge(totals *stats, totals other) {
    stats->count += other.count;
    bool overflows = __builtin_add_overflow(stats->sum, other.sum, &stats->sum);
    return overflows ? wasmill_error("the sum is too large") : WASMILL_OK;
}

// Changes the accumulator before it fails, so that the SDK has something to take back.
static wasmill_status stats_add(totals *stats, int64_t value) {
    wasmill_status status = stats_merge(stats, (totals){value, 1});
    return value < 0 ? wasmill_error("asked to fail") : status;
}

static wasmill_status stats_result(totals stats, wasmill_out_json *out) {
    summary result = {.key = wasmill_key(), .sum = stats.sum, .count = stats.count};
    wasmill_window window;
    if (wasmill_get_window(&window))
        result.window = wasmill_format("[%" PRId64 ",%" PRId64 ",%" PRIu32 "]", window.start,
                                       window.end, window.firing);
    wasmill_emit(out, wasmill_json_write(summary, result));
    return WASMILL_OK;
}
WASMILL_AGGREGATE(stats, stats_add, stats_result, i64, totals, json);
WASMILL_MERGE(stats, stats_merge);

typedef struct {
    int64_t count;
} seen;
WASMILL_STRUCT(seen, WASMILL_FIELD(count, i64));

WASMILL_STATE(alarm, seen);

// Counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
// `clear`, and `bad`, which fails after a change of each sort.
static wasmill_status alarm(wasmill_str order, wasmill_out_text *out) {
    seen state = {0};
    wasmill_get(alarm_state, &state);
    state.count++;
    wasmill_set(alarm_state, state);
    wasmill_emit(out, wasmill_format("%.*s %" PRId64, WASMILL_ARG(wasmill_key()), state.count));

    wasmill_str verb = cut(&order, ' '), wake = wasmill_cstr("wake");
    int64_t time = cut_number(&order);
    if (wasmill_equals(verb, "event")) wasmill_set_timer(WASMILL_EVENT_TIME, time, wake);
    if (wasmill_equals(verb, "processing")) wasmill_set_timer(WASMILL_PROCESSING_TIME, time, wake);
    if (wasmill_equals(verb, "cancel")) wasmill_cancel_timer(WASMILL_EVENT_TIME, time, wake);
    if (wasmill_equals(verb, "clear")) wasmill_clear(alarm_state);
    if (wasmill_equals(verb, "watermark")) wasmill_emit(out, decimal(wasmill_watermark()));
    if (!wasmill_equals(verb, "bad")) return WASMILL_OK;
    wasmill_set_timer(WASMILL_EVENT_TIME, 1, wasmill_cstr("never"));
    return wasmill_error("asked to fail");
}

static wasmill_status ring(wasmill_timer timer, wasmill_out_text *out) {
    seen state = {0};
    wasmill_get(alarm_state, &state);
    const char *clock = timer.clock == WASMILL_EVENT_TIME ? "event" : "processing";
    wasmill_emit(out, wasmill_format("%.*s %s %" PRId64 " %" PRId64, WASMILL_ARG(timer.tag), clock,
                                     timer.time, state.count));
    return WASMILL_OK;
}

// State version 1 was an i64.
static wasmill_status from_number(wasmill_old_state old, seen *state) {
    return wasmill_old_read(i64, old, &state->count);
}
WASMILL_PROCESS(alarm, text, text);
WASMILL_ON_TIMER(alarm, ring);
WASMILL_STATE_VERSION(alarm, 2);
WASMILL_MIGRATES_FROM(alarm, 1);
WASMILL_MIGRATE(alarm, from_number);
