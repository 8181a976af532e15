// The SDK's own variables, and the host's imports.

#ifndef WASMILL_GUEST_H
#define WASMILL_GUEST_H

#include "str.h"

enum { WASMILL_RT_MESSAGE = 8192 }; // the host keeps no more of an error or a log line

typedef struct {
    char *data;
    size_t len, capacity;
} wasmill_rt_buffer;

typedef struct {
    struct wasmill_rt_function *functions;
    struct wasmill_rt_function *function; // the one that is called
    char *input;
    const char *frame;        // the input frame in hand
    volatile uint32_t cursor; // its index; volatile, as the host reads it after a trap
    wasmill_rt_buffer reply;
    size_t reply_limit; // 0 until the function is open

    wasmill_rt_buffer scratch;
    wasmill_rt_buffer retained[2];     // the strings of a run's state
    wasmill_rt_buffer json;            // the JSON that is being written
    wasmill_rt_buffer request, answer; // for a named state

    // In a `process` function.
    const char *run;   // the frame that starts the run, or NULL
    wasmill_str state; // encoded; its `data` is NULL if there is none
    bool has_written_state;
    int64_t watermark, processing_time;

    // With C++ exceptions, these stand in for `wasmill_rt_call` and `wasmill_rt_ask_host`.
    wasmill_str (*call)(uint32_t function, uint32_t op, wasmill_str frames);
    wasmill_str (*ask)(wasmill_str request);

    char error[WASMILL_RT_MESSAGE];
} wasmill_rt_guest;

// Weak, so that all source files share one.
WASMILL_RT_EXTERN wasmill_rt_guest wasmill_rt;
__attribute__((weak)) wasmill_rt_guest wasmill_rt;

#ifdef __wasm__
#define WASMILL_RT_IMPORT(name)                                                                    \
    WASMILL_RT_EXTERN __attribute__((import_module("wasmill"), import_name(name)))
WASMILL_RT_IMPORT("log")
void wasmill_rt_host_log(int level, const char *text, size_t len);
WASMILL_RT_IMPORT("fail")
__attribute__((noreturn)) void wasmill_rt_host_fail(const char *text, size_t len);
WASMILL_RT_IMPORT("state")
size_t wasmill_rt_host_state(const char *request, size_t len, char *answer, size_t room);
#else
static inline void wasmill_rt_host_log(int level, const char *text, size_t len) {
    fprintf(stderr, "level %d: %.*s\n", level, (int)len, text);
}
__attribute__((noreturn)) static inline void wasmill_rt_host_fail(const char *text, size_t len) {
    wasmill_rt_host_log(3, text, len);
    abort();
}
static inline size_t wasmill_rt_host_state(const char *request, size_t len, char *answer,
                                           size_t room) {
    static const char reason[] = "named states exist only in Wasm";
    (void)request, (void)len, (void)answer, (void)room;
    wasmill_rt_host_fail(reason, sizeof reason - 1);
}
#endif

#endif
