// JSON's grammar, and its strings.

#ifndef WASMILL_JSON_SYNTAX_H
#define WASMILL_JSON_SYNTAX_H

#include "memory.h"

enum { WASMILL_RT_MAX_DEPTH = 1000 };

// The functions that take a `rest` move it past what they have read. On failure it starts near the
// mistake.

static inline void wasmill_rt_skip_space(wasmill_str *rest) {
    for (; rest->len; wasmill_rt_take(rest, 1)) {
        char byte = rest->data[0];
        if (byte != ' ' && byte != '\n' && byte != '\t' && byte != '\r') return;
    }
}

static inline bool wasmill_rt_accept(wasmill_str *rest, char byte) {
    bool is_next = rest->len && rest->data[0] == byte;
    if (is_next) wasmill_rt_take(rest, 1);
    return is_next;
}

// Accepts punctuation, with the space around it.
static inline bool wasmill_rt_accept_token(wasmill_str *rest, char byte) {
    wasmill_rt_skip_space(rest);
    bool is_next = wasmill_rt_accept(rest, byte);
    wasmill_rt_skip_space(rest);
    return is_next;
}

static inline bool wasmill_rt_accept_word(wasmill_str *rest, const char *word) {
    size_t len = strlen(word);
    bool is_next = rest->len >= len && memcmp(rest->data, word, len) == 0;
    if (is_next) wasmill_rt_take(rest, len);
    return is_next;
}

static inline bool wasmill_rt_skip_digits(wasmill_str *rest) {
    size_t len = 0;
    while (len < rest->len && rest->data[len] >= '0' && rest->data[len] <= '9') len++;
    return wasmill_rt_take(rest, len).len > 0;
}

static inline bool wasmill_rt_skip_number(wasmill_str *rest) {
    wasmill_rt_accept(rest, '-');
    if (!wasmill_rt_accept(rest, '0') && !wasmill_rt_skip_digits(rest)) return false;
    if (wasmill_rt_accept(rest, '.') && !wasmill_rt_skip_digits(rest)) return false;
    if (!wasmill_rt_accept(rest, 'e') && !wasmill_rt_accept(rest, 'E')) return true;
    if (!wasmill_rt_accept(rest, '-')) wasmill_rt_accept(rest, '+');
    return wasmill_rt_skip_digits(rest);
}

// Reads what follows a backslash, as a UTF-16 unit. Negative if it is no escape.
static inline int32_t wasmill_rt_take_escape(wasmill_str *rest) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i]; i++)
        if (wasmill_rt_accept(rest, letters[i])) return meanings[i];
    if (!wasmill_rt_accept(rest, 'u') || rest->len < 4) return -1;
    char digits[5] = {0};
    memcpy(digits, wasmill_rt_take(rest, 4).data, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

static inline bool wasmill_rt_skip_string(wasmill_str *rest) {
    if (!wasmill_rt_accept(rest, '"')) return false;
    while (rest->len && (uint8_t)rest->data[0] >= ' ') {
        char byte = wasmill_rt_take(rest, 1).data[0];
        if (byte == '"') return true;
        if (byte == '\\' && wasmill_rt_take_escape(rest) < 0) return false;
    }
    return false;
}

// On failure `*depth` is that of the mistake.
static inline bool wasmill_rt_skip_value(wasmill_str *rest, int *depth) {
    char first = rest->len ? rest->data[0] : '\0';
    if (first == '"') return wasmill_rt_skip_string(rest);
    if (first == 't') return wasmill_rt_accept_word(rest, "true");
    if (first == 'f') return wasmill_rt_accept_word(rest, "false");
    if (first == 'n') return wasmill_rt_accept_word(rest, "null");
    if (first != '[' && first != '{') return wasmill_rt_skip_number(rest);
    if (++*depth > WASMILL_RT_MAX_DEPTH) return false;
    char last = first == '[' ? ']' : '}';
    wasmill_rt_accept_token(rest, first);
    for (bool has_more = !rest->len || rest->data[0] != last; has_more;) {
        if (first == '{' && !(wasmill_rt_skip_string(rest) && wasmill_rt_accept_token(rest, ':')))
            return false;
        if (!wasmill_rt_skip_value(rest, depth)) return false;
        has_more = wasmill_rt_accept_token(rest, ',');
    }
    --*depth;
    return wasmill_rt_accept(rest, last);
}

// Fails unless `*json` is one JSON value, and trims the space around that.
WASMILL_RT_CHECKED wasmill_status wasmill_rt_check_json(wasmill_str *json) {
    wasmill_str rest = *json;
    wasmill_rt_skip_space(&rest);
    if (!rest.len) return wasmill_error("invalid JSON: there is no value");
    wasmill_str value = rest;
    int depth = 0;
    bool is_valid = wasmill_rt_skip_value(&rest, &depth);
    if (depth > WASMILL_RT_MAX_DEPTH)
        return wasmill_error("the JSON is nested more than %d deep", WASMILL_RT_MAX_DEPTH);
    value.len -= rest.len;
    if (is_valid) wasmill_rt_skip_space(&rest);
    if (is_valid && !rest.len) {
        *json = value;
        return WASMILL_OK;
    }
    if (!rest.len) return wasmill_error("invalid JSON: it ends too soon");
    return wasmill_error("invalid JSON at byte %zu", json->len - rest.len + 1);
}

static inline char *wasmill_rt_put_utf8(char *to, uint32_t code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (char)(more ? 0xFF80u >> more | code >> 6 * more : code);
    while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    return to;
}

// Stores the text of a valid JSON string. False if it has half of a surrogate pair.
static inline bool wasmill_rt_unquote(wasmill_str json, wasmill_str *text) {
    wasmill_str rest = *text = wasmill_slice(json.data + 1, json.len - 2);
    if (!memchr(rest.data, '\\', rest.len)) return true;
    char *start = (char *)wasmill_alloc(rest.len),
         *to = start; // no escape is shorter than its text
    while (rest.len) {
        if (!wasmill_rt_accept(&rest, '\\')) {
            *to++ = wasmill_rt_take(&rest, 1).data[0];
            continue;
        }
        int32_t code = wasmill_rt_take_escape(&rest);
        if (code >= 0xD800 && code < 0xE000) {
            int32_t low = wasmill_rt_accept(&rest, '\\') ? wasmill_rt_take_escape(&rest) : 0;
            if (code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return false;
            code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
        }
        to = wasmill_rt_put_utf8(to, (uint32_t)code);
    }
    *text = wasmill_slice(start, (size_t)(to - start));
    return true;
}

#endif
