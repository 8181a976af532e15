// C++17 without exceptions, with a global that needs its constructor.

#include <string>
#include <vector>

#include "wasmill.h"

static std::vector<std::string> greetings{"hello"};

static wasmill_status configure(wasmill_config *config) {
    greetings.push_back(wasmill_config_text(config, "greeting", "hi"));
    return WASMILL_OK;
}

WASMILL_OUTPUT(greet, lengths, i64);

static wasmill_status greet(wasmill_str value, wasmill_out_text *out) {
    std::string name(value);
    if (name.empty()) return wasmill_error("there is no name");
    for (const auto &greeting : greetings) wasmill_emit_keyed(out, name, greeting + " " + name);
    wasmill_emit_at(out, 1000, "a literal");
    wasmill_emit_keyed_at(out, value, 1000, value);
    wasmill_emit(greet_lengths, static_cast<int64_t>(name.size()));
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(greet, text, text);
WASMILL_OPEN(greet, configure);

namespace {
wasmill_status greatest(wasmill_str *total, wasmill_str next) {
    if (std::string_view(next) > std::string_view(*total)) *total = next;
    return WASMILL_OK;
}
} // namespace
WASMILL_REDUCE(greatest, text);
WASMILL_ASSOCIATIVE(greatest);
