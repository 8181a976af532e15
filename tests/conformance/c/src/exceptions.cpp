// C++ with exceptions. `../../cpp.test.toml` tests these functions.

#include <exception>
#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "wasmill.h"

static wasmill_status parse(wasmill_str text, int64_t *number) {
    *number = std::stoi(std::string(text));
    return WASMILL_OK;
}
WASMILL_MAP(parse, text, i64);

struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Plain {};

static std::string trace;

struct Traced {
    const char *name;
    ~Traced() { trace += std::string("~") + name + " "; }
};

// Its destructor throws and catches while another exception unwinds.
struct Noisy {
    ~Noisy() {
        try {
            throw Refusal("no entry");
        } catch (const Refusal &) {
            trace += "noise ";
        }
    }
};

static void refuse() { throw Refusal("no entry"); }

static void break_promise() noexcept { refuse(); }

static void provoke(std::string_view how) {
    static const std::vector<int> primes{2, 3, 5};
    Traced inner{"inner"};
    if (how == "stoi") trace += std::to_string(std::stoi("x"));
    if (how == "at") trace += std::to_string(primes.at(3));
    if (how == "substr") trace += std::string("abc").substr(4);
    if (how == "regex") trace += std::to_string(std::regex("(").mark_count());
    if (how == "own") refuse();
    if (how == "plain") throw Plain{};
    if (how == "literal") throw "no entry";
    if (how == "noexcept") break_promise();
    if (how == "stream") {
        std::istringstream stream("x");
        stream.exceptions(std::ios::failbit);
        int number;
        stream >> number;
    }
    if (how == "rethrown") {
        Noisy noisy;
        std::exception_ptr saved;
        try {
            refuse();
        } catch (...) {
            saved = std::current_exception();
        }
        std::rethrow_exception(saved);
    }
}

// Emits what it has caught, after the destructors that ran.
static wasmill_status caught(wasmill_str how, wasmill_out_text *out) {
    trace.clear();
    try {
        Traced outer{"outer"};
        provoke(how);
    } catch (const Refusal &error) {
        trace += error.what();
    } catch (const std::logic_error &) {
        trace += "logic_error";
    } catch (const std::runtime_error &) {
        trace += "runtime_error";
    } catch (...) {
        trace += "other";
    }
    wasmill_emit(out, trace);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(caught, text, text);

// Emits before it throws, so that there is something to take back.
static wasmill_status uncaught(wasmill_str how, wasmill_out_text *out) {
    wasmill_emit(out, how);
    provoke(how);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(uncaught, text, text);

// Throws only the first time that an instance sees a word.
static wasmill_status once(wasmill_str word, bool *keep) {
    static std::map<std::string, int> seen;
    if (++seen[std::string(word)] == 1 && wasmill_equals(word, "bad")) refuse();
    *keep = true;
    return WASMILL_OK;
}
WASMILL_FILTER(once, text);

static wasmill_status add_parsed(int64_t *sum, wasmill_str text) {
    *sum += 100;
    *sum += std::stoi(std::string(text));
    return WASMILL_OK;
}

static wasmill_status emit_sum(int64_t sum, wasmill_out_i64 *out) {
    wasmill_emit(out, sum);
    return WASMILL_OK;
}
WASMILL_AGGREGATE(sum_parsed, add_parsed, emit_sum, text, i64, i64);

WASMILL_MAP_STATE(distinct, seen, text, bool);

// Whether it throws depends on a named state that it has just written.
static wasmill_status distinct(wasmill_str word, wasmill_out_i64 *out) {
    if (wasmill_map_contains(distinct_seen, word)) return WASMILL_OK;
    wasmill_map_put(distinct_seen, std::string(word), true);
    if (wasmill_equals(word, "bad")) refuse();
    wasmill_emit(out, wasmill_map_len(distinct_seen));
    return WASMILL_OK;
}
WASMILL_PROCESS(distinct, text, i64);

static std::regex pattern;

static wasmill_status compile_pattern(wasmill_config *config) {
    pattern = wasmill_config_text(config, "pattern", "");
    return WASMILL_OK;
}

static wasmill_status matches(wasmill_str line, bool *keep) {
    *keep = std::regex_search(line.data, line.data + line.len, pattern);
    return WASMILL_OK;
}
WASMILL_FILTER(matches, text);
WASMILL_OPEN(matches, compile_pattern);
