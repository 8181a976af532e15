// Errors and logs.

#ifndef WASMILL_ERRORS_H
#define WASMILL_ERRORS_H

#include "guest.h"

typedef enum { WASMILL_OK, WASMILL_RT_FAILED } wasmill_status;

typedef enum { WASMILL_DEBUG, WASMILL_INFO, WASMILL_WARNING, WASMILL_ERROR } wasmill_level;

// Formats the arguments after `format` into the array `text`.
#define WASMILL_RT_PRINT(text, format)                                                             \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        if (vsnprintf(text, sizeof text, format, args) < 0) text[0] = 0;                           \
        va_end(args);                                                                              \
    } while (0)

// Return this to fail the record in hand, and take back what was emitted or changed for it.
WASMILL_RT_PRINTF(1)
WASMILL_RT_CHECKED wasmill_status wasmill_error(const char *format, ...) {
    WASMILL_RT_PRINT(wasmill_rt.error, format);
    return WASMILL_RT_FAILED;
}

// Writes one line to the job's log.
WASMILL_RT_PRINTF(2)
static inline void wasmill_log(wasmill_level level, const char *format, ...) {
    char text[WASMILL_RT_MESSAGE];
    WASMILL_RT_PRINT(text, format);
    wasmill_rt_host_log((int)level, text, strlen(text));
}

// Traps, with this reason.
WASMILL_RT_PRINTF(1)
__attribute__((noreturn)) WASMILL_RT_COLD void wasmill_rt_fail(const char *format, ...) {
    char text[WASMILL_RT_MESSAGE];
    WASMILL_RT_PRINT(text, format);
    wasmill_rt_host_fail(text, strlen(text));
}

#endif
