// What the host calls.

#ifndef WASMILL_EXPORTS_H
#define WASMILL_EXPORTS_H

#include "config.h"
#include "manifest.h"
#include "migrate.h"

static inline void wasmill_rt_open(wasmill_rt_function *function, wasmill_str frames) {
    uint8_t tag = 0;
    for (wasmill_rt_output *output = function->outputs; output; output = output->next)
        *output->tag = ++tag;
    if (function->open && wasmill_rt_configure(function->open, frames)) wasmill_rt_answer_error(0);
    wasmill_rt_reset_scratch();
    wasmill_str limit = wasmill_rt_find(frames, WASMILL_RT_REPLY_LIMIT, "");
    uint64_t bytes = PTRDIFF_MAX;
    if (limit.len == 8) memcpy(&bytes, limit.data, 8);
    wasmill_rt.reply_limit = bytes < PTRDIFF_MAX ? (size_t)bytes : PTRDIFF_MAX;
}

static inline wasmill_str wasmill_rt_call(uint32_t number, uint32_t op, wasmill_str frames) {
    wasmill_rt_function *function = wasmill_rt.functions;
    while (function && number--) function = function->next;
    if (!function || op > WASMILL_RT_MIGRATE)
        wasmill_rt_fail("the host asked for an operation that this module does not have");
    wasmill_rt.function = function;
    wasmill_rt.frame = wasmill_rt.run = NULL;
    wasmill_rt.reply.len = 0;
    if (op == WASMILL_RT_OPEN) wasmill_rt_open(function, frames);
    else if (op == WASMILL_RT_MIGRATE) wasmill_rt_migrate(frames);
    else function->run(op, frames);
    return wasmill_rt_content(&wasmill_rt.reply);
}

#ifdef __wasm__
// Every source file defines these, and the linker keeps one of each.
#define WASMILL_RT_WEAK WASMILL_RT_EXTERN __attribute__((weak))
#define WASMILL_RT_EXPORT(name) WASMILL_RT_WEAK __attribute__((export_name("wasmill_" name)))

static inline uint64_t wasmill_rt_span(wasmill_str str) {
    return (uint64_t)(uintptr_t)str.data << 32 | str.len;
}

WASMILL_RT_EXPORT("manifest")
uint64_t wasmill_rt_export_manifest(void) { return wasmill_rt_span(wasmill_rt_manifest()); }

WASMILL_RT_EXPORT("cursor")
volatile uint32_t *wasmill_rt_export_cursor(void) { return &wasmill_rt.cursor; }

WASMILL_RT_EXPORT("buffer")
char *wasmill_rt_export_buffer(size_t len) {
    free(wasmill_rt.input);
    return wasmill_rt.input = wasmill_rt_realloc(NULL, len);
}

WASMILL_RT_EXPORT("call")
uint64_t wasmill_rt_export_call(uint32_t number, uint32_t op, size_t len) {
    // A module never exits, so nothing else would flush what `printf` wrote.
    if (op == WASMILL_RT_OPEN) setvbuf(stdout, NULL, _IOLBF, 0);
    wasmill_str frames = wasmill_slice(wasmill_rt.input, len);
    return wasmill_rt_span(
        (wasmill_rt.call ? wasmill_rt.call : wasmill_rt_call)(number, op, frames));
}

// These replace libc's, which trap without a reason.
WASMILL_RT_WEAK __attribute__((noreturn)) void
__assert_fail(const char *condition, const char *file, int line, const char *function) {
    wasmill_rt_fail("assertion failed in %s at %s:%d: %s", function, file, line, condition);
}

WASMILL_RT_WEAK void abort(void) { wasmill_rt_fail("the function called `abort`"); }
#endif

#endif
