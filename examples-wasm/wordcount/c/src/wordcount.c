// Splits lines into words, and adds up counts.

#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "wasmill.h"

static bool lowercase;

static wasmill_status configure(wasmill_config *config) {
    lowercase = wasmill_config_bool(config, "lowercase", false);
    setlocale(LC_CTYPE, "C.UTF-8");
    return WASMILL_OK;
}

static wasmill_str to_lower(wasmill_str text) {
    char *lower = wasmill_alloc(2 * text.len); // a small letter may be longer than its capital
    size_t len = 0;
    for (size_t at = 0; at < text.len;) {
        char byte = text.data[at];
        wchar_t letter;
        int size = byte & 0x80 ? mbtowc(&letter, text.data + at, text.len - at) : 0;
        if (size > 0) {
            len += wctomb(lower + len, towlower(letter));
            at += size;
        } else {
            lower[len++] = byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
            at++;
        }
    }
    return wasmill_slice(lower, len);
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\f' || byte == '\r';
}

static wasmill_status split(wasmill_str line, wasmill_out_i64 *out) {
    if (lowercase) line = to_lower(line);
    for (size_t end = 0; end < line.len; end++) {
        size_t start = end;
        while (end < line.len && !is_space(line.data[end])) end++;
        if (end > start) wasmill_emit_keyed(out, wasmill_slice(line.data + start, end - start), 1);
    }
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(split, text, i64);
WASMILL_OPEN(split, configure);

static wasmill_status add(int64_t *total, int64_t next) {
    if (__builtin_add_overflow(*total, next, total)) return wasmill_error("the sum is too large");
    return WASMILL_OK;
}
WASMILL_REDUCE(add, i64);
WASMILL_ASSOCIATIVE(add);
