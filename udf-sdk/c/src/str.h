// Borrowed strings.

#ifndef WASMILL_STR_H
#define WASMILL_STR_H

#include "base.h"

#ifdef __cplusplus
#include <string_view>
#endif

// A borrowed run of bytes, with no NUL at its end. Print one with "%.*s" and WASMILL_ARG.
typedef struct wasmill_str {
    const char *data;
    size_t len;
#ifdef __cplusplus
    operator std::string_view() const { return {data, len}; }
#endif
} wasmill_str;

// It evaluates `str` twice.
#define WASMILL_ARG(str) (int)(str).len, (str).data

static inline wasmill_str wasmill_slice(const void *data, size_t len) {
    wasmill_str str = {(const char *)data, len};
    return str;
}

static inline wasmill_str wasmill_cstr(const char *text) {
    return wasmill_slice(text, strlen(text));
}

static inline bool wasmill_equals(wasmill_str str, const char *text) {
    return str.len == strlen(text) && (str.len == 0 || memcmp(str.data, text, str.len) == 0);
}

// A string parameter. In C++ it takes anything that converts to std::string_view.
#ifdef __cplusplus
typedef std::string_view wasmill_rt_string;
WASMILL_RT_HOT wasmill_str wasmill_rt_str(wasmill_rt_string str) {
    return {str.data(), str.size()};
}
#else
typedef wasmill_str wasmill_rt_string;
WASMILL_RT_HOT wasmill_str wasmill_rt_str(wasmill_rt_string str) { return str; }
#endif

// Removes the first `len` bytes from `*str`, and returns them.
WASMILL_RT_HOT wasmill_str wasmill_rt_take(wasmill_str *str, size_t len) {
    wasmill_str front = wasmill_slice(str->data, len);
    *str = wasmill_slice(str->data + len, str->len - len);
    return front;
}

#endif
