// The words and numbers of the commands that the cases send.

#ifndef COMMAND_H
#define COMMAND_H

#include <inttypes.h>

#include "wasmill.h"

// Removes what is before the first separator, and that. Returns the former, with a NUL past its
// end.
static inline wasmill_str cut(wasmill_str *rest, char separator) {
    const char *end = memchr(rest->data, separator, rest->len);
    wasmill_str word = wasmill_copy(rest->data, end ? (size_t)(end - rest->data) : rest->len);
    size_t used = word.len + (end != NULL);
    *rest = wasmill_slice(rest->data + used, rest->len - used);
    return word;
}

static inline int64_t cut_number(wasmill_str *rest) {
    return strtoll(cut(rest, ' ').data, NULL, 10);
}

static inline wasmill_str decimal(int64_t number) { return wasmill_format("%" PRId64, number); }

#endif
