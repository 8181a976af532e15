// The standard headers, and the compiler's attributes.

#ifndef WASMILL_BASE_H
#define WASMILL_BASE_H

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define WASMILL_RT_EXTERN extern "C"
#define WASMILL_RT_ASSERT static_assert
#else
#define WASMILL_RT_EXTERN extern
#define WASMILL_RT_ASSERT _Static_assert
#endif

#define WASMILL_RT_PRINTF(at) __attribute__((format(printf, at, at + 1)))
#define WASMILL_RT_HOT static inline __attribute__((always_inline))
#define WASMILL_RT_COLD static __attribute__((cold, noinline, unused))
#define WASMILL_RT_CHECKED static inline __attribute__((warn_unused_result))

#define WASMILL_RT_COUNT(array) (sizeof(array) / sizeof *(array))

#endif
