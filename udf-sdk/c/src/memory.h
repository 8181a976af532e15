// Scratch memory, which is freed after each record and after `open`.

#ifndef WASMILL_MEMORY_H
#define WASMILL_MEMORY_H

#include "buffer.h"

// The start of a block of scratch memory.
typedef union wasmill_rt_block {
    union wasmill_rt_block *older;
    max_align_t alignment;
} wasmill_rt_block;

// In native tests, AddressSanitizer is told which scratch memory is in use.
#ifdef ASAN_POISON_MEMORY_REGION
#define WASMILL_RT_POISON ASAN_POISON_MEMORY_REGION
#define WASMILL_RT_UNPOISON ASAN_UNPOISON_MEMORY_REGION
#else
#define WASMILL_RT_POISON(memory, size)
#define WASMILL_RT_UNPOISON(memory, size)
#endif

WASMILL_RT_COLD void wasmill_rt_add_block(size_t size) {
    wasmill_rt_buffer *scratch = &wasmill_rt.scratch;
    size_t least = size > scratch->capacity ? size : scratch->capacity;
    if (least > PTRDIFF_MAX) wasmill_rt_fail("out of memory for %zu bytes", size);
    uint64_t capacity = wasmill_rt_capacity((uint64_t)least + sizeof(wasmill_rt_block));
    char *data = wasmill_rt_realloc(NULL, capacity);
    ((wasmill_rt_block *)data)->older = (wasmill_rt_block *)scratch->data;
    scratch->data = data;
    scratch->len = sizeof(wasmill_rt_block);
    scratch->capacity = (size_t)capacity;
    WASMILL_RT_POISON(data + scratch->len, scratch->capacity - scratch->len);
}

// Never returns NULL.
static inline void *wasmill_alloc(size_t size) {
    wasmill_rt_buffer *scratch = &wasmill_rt.scratch;
    if (size >= scratch->capacity - scratch->len) wasmill_rt_add_block(size);
    char *memory = scratch->data + scratch->len;
    size_t align = __alignof__(max_align_t);
    scratch->len += (size + align - 1) / align * align;
    WASMILL_RT_UNPOISON(memory, size);
    return memory;
}

// Frees all scratch memory, but keeps the newest and largest block for the next record.
WASMILL_RT_HOT void wasmill_rt_reset_scratch(void) {
    if (wasmill_rt.scratch.len <= sizeof(wasmill_rt_block)) return;
    wasmill_rt.scratch.len = sizeof(wasmill_rt_block);
    wasmill_rt_block *newest = (wasmill_rt_block *)wasmill_rt.scratch.data;
    WASMILL_RT_POISON(newest + 1, wasmill_rt.scratch.capacity - sizeof *newest);
    while (newest->older) {
        wasmill_rt_block *block = newest->older;
        newest->older = block->older;
        free(block);
    }
}

// Adds a NUL past `len`.
static inline wasmill_str wasmill_copy(const void *data, size_t len) {
    char *copy = (char *)wasmill_alloc(len + 1);
    *wasmill_rt_put(copy, data, len) = 0;
    return wasmill_slice(copy, len);
}

#ifdef __cplusplus
static inline wasmill_str wasmill_copy(std::string_view str) {
    return wasmill_copy(str.data(), str.size());
}
#endif

// Like `sprintf`. It adds a NUL past `len`.
WASMILL_RT_PRINTF(1)
static inline wasmill_str wasmill_format(const char *format, ...) {
    char brief[256];
    va_list args;
    va_start(args, format);
    int len = vsnprintf(brief, sizeof brief, format, args);
    va_end(args);
    if (len < 0) wasmill_rt_fail("cannot format \"%s\": %s", format, strerror(errno));
    if ((size_t)len < sizeof brief) return wasmill_copy(brief, (size_t)len);
    char *text = (char *)wasmill_alloc((size_t)len + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return wasmill_slice(text, (size_t)len);
}

#endif
