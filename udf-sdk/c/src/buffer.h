// Growing buffers, and copies.

#ifndef WASMILL_BUFFER_H
#define WASMILL_BUFFER_H

#include "errors.h"

static inline char *wasmill_rt_realloc(char *old, uint64_t size) {
    char *memory = size <= PTRDIFF_MAX ? (char *)realloc(old, size ? (size_t)size : 1) : NULL;
    if (!memory) wasmill_rt_fail("out of memory for %llu bytes", (unsigned long long)size);
    return memory;
}

// Zig's malloc rounds a size and its own header up to a power of two, so stay just under one.
enum { WASMILL_RT_SLACK = 64 };
static inline uint64_t wasmill_rt_capacity(uint64_t size) {
    uint64_t power = 4096;
    while (power - WASMILL_RT_SLACK < size && power < UINT32_MAX) power *= 2;
    return power - WASMILL_RT_SLACK < size ? size : power - WASMILL_RT_SLACK;
}

WASMILL_RT_COLD void wasmill_rt_grow(wasmill_rt_buffer *buffer, uint64_t size) {
    uint64_t capacity = wasmill_rt_capacity(size);
    buffer->data = wasmill_rt_realloc(buffer->data, capacity);
    buffer->capacity = (size_t)capacity;
}

// Makes room for `more` bytes. Afterwards `data` is not NULL.
static inline void wasmill_rt_reserve(wasmill_rt_buffer *buffer, size_t more) {
    if (more >= buffer->capacity - buffer->len)
        wasmill_rt_grow(buffer, (uint64_t)buffer->len + more);
}

// A `memory.copy` is a call out of the guest, which costs more than the rest of emitting a short
// string. So those are moved in a few blocks that may overlap. Returns the end of the copy.
WASMILL_RT_HOT char *wasmill_rt_put(char *to, const void *bytes, size_t len) {
    const char *from = (const char *)bytes;
    if (len >= 4 && len <= 16) {
        size_t inset = len / 8 * 4;
        memcpy(to, from, 4);
        memcpy(to + inset, from + inset, 4);
        memcpy(to + len - 4 - inset, from + len - 4 - inset, 4);
        memcpy(to + len - 4, from + len - 4, 4);
    } else if (len > 32) {
        memcpy(to, from, len);
    } else if (len > 16) {
        memcpy(to, from, 16);
        memcpy(to + len - 16, from + len - 16, 16);
    } else if (len > 0) {
        to[0] = from[0];
        to[len / 2] = from[len / 2];
        to[len - 1] = from[len - 1];
    }
    return to + len;
}

// Returns the copy.
static inline wasmill_str wasmill_rt_append(wasmill_rt_buffer *buffer, wasmill_str str) {
    wasmill_rt_reserve(buffer, str.len);
    char *copy = buffer->data + buffer->len;
    wasmill_rt_put(copy, str.data, str.len);
    buffer->len += str.len;
    return wasmill_slice(copy, str.len);
}

static inline wasmill_str wasmill_rt_content(const wasmill_rt_buffer *buffer) {
    return wasmill_slice(buffer->data, buffer->len);
}

// A copy that is never freed.
static inline char *wasmill_rt_keep(wasmill_str str) {
    char *copy = wasmill_rt_realloc(NULL, (uint64_t)str.len + 1);
    *wasmill_rt_put(copy, str.data, str.len) = 0;
    return copy;
}

#endif
