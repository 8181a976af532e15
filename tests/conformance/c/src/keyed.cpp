// What the shared cases leave out, written in C++. `../../cpp.test.toml` tests these functions.

#include <algorithm>
#include <cmath>
#include <string>

#include "wasmill.h"

struct Reading {
    wasmill_str sensor;
    double value;
};
WASMILL_STRUCT(Reading, WASMILL_FIELD(sensor, text), WASMILL_FIELD(value, f64));

struct Extremes {
    Reading lowest, highest;
};
WASMILL_STRUCT(Extremes, WASMILL_FIELD(lowest, Reading), WASMILL_FIELD(highest, Reading));

static void start_extremes(Extremes *extremes) {
    extremes->lowest.value = INFINITY;
    extremes->highest.value = -INFINITY;
}

static wasmill_status add_reading(Extremes *extremes, Reading reading) {
    if (reading.value < extremes->lowest.value) extremes->lowest = reading;
    if (reading.value > extremes->highest.value) extremes->highest = reading;
    return WASMILL_OK;
}

static wasmill_status emit_extremes(Extremes extremes, wasmill_out_json *out) {
    wasmill_emit(out, wasmill_json_write(Extremes, extremes));
    return WASMILL_OK;
}
WASMILL_AGGREGATE(extremes, add_reading, emit_extremes, Reading, Extremes, json);
WASMILL_CREATE(extremes, start_extremes);

static wasmill_status label(int64_t number, wasmill_out_text *out) {
    wasmill_emit(out, "number " + std::to_string(number));
    return WASMILL_OK;
}

static wasmill_status label_name(wasmill_str name, wasmill_out_text *out) {
    wasmill_emit(out, "name " + std::string(name));
    return WASMILL_OK;
}

static wasmill_status label_reading(Reading reading, wasmill_out_text *out) {
    wasmill_emit(out, "sensor " + std::string(reading.sensor));
    return WASMILL_OK;
}
WASMILL_PROCESS(label, i64, text);
WASMILL_INPUT(label, label_name, text);
WASMILL_INPUT(label, label_reading, Reading);

// Emits the processing time under the key that the record came with.
static wasmill_status restore_key(wasmill_str, wasmill_out_i64 *out) {
    wasmill_options options{};
    int64_t now = wasmill_processing_time();
    options.key = wasmill_previous_key();
    options.time = &now;
    wasmill_emit_with(out, &options, now);
    return WASMILL_OK;
}
WASMILL_PROCESS(restore_key, text, i64);

WASMILL_MAP_STATE(sieve, numbers, i64, bool);

// Counts the primes below `end`, with removals ahead of the iterator.
static wasmill_status sieve(int64_t end, wasmill_out_i64 *out) {
    if (end > 1000) return wasmill_error("that is too many");
    for (int64_t number = 2; number < end; number++) wasmill_map_put(sieve_numbers, number, true);
    wasmill_iter iter = wasmill_map_iterate(sieve_numbers);
    int64_t prime, count = 0;
    for (bool mark; wasmill_map_next(sieve_numbers, &iter, &prime, &mark); count++)
        for (int64_t multiple = prime * prime; multiple < end; multiple += prime)
            wasmill_map_remove(sieve_numbers, multiple);
    wasmill_emit(out, count);
    return WASMILL_OK;
}
WASMILL_PROCESS(sieve, i64, i64);

WASMILL_LIST_STATE(pages, letters, text);

// Keeps strings that it has read while it reads on, through many pages and long answers.
static wasmill_status pages(int64_t len, wasmill_out_text *out) {
    if (len < 1 || len > 100000) return wasmill_error("the length is out of range");
    for (char letter = 'a'; letter <= 'z'; letter++)
        wasmill_list_push(pages_letters, std::string(static_cast<size_t>(len), letter));
    wasmill_str items[28];
    size_t count = wasmill_list_get(pages_letters, 25, &items[0]);
    wasmill_iter iter = wasmill_list_iterate(pages_letters);
    while (wasmill_list_next(pages_letters, &iter, &items[count])) count++;
    count += wasmill_list_get(pages_letters, 26, &items[count]);
    std::string letters;
    for (size_t i = 0; i < count; i++) {
        std::string_view item = items[i];
        letters += std::count(item.begin(), item.end(), item.at(0)) == len ? item[0] : '?';
    }
    wasmill_emit(out, letters);
    return WASMILL_OK;
}
WASMILL_PROCESS(pages, i64, text);
