// What TeaVM's C needs of a platform. Every translation unit begins with this.

#pragma once
#define _GNU_SOURCE
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// TeaVM defines this in a header.
#pragma weak teavm_initNewInstance
#include "runtime.h"

#include "intrinsics.h"

#define IMPORT(name) __attribute__((import_module("wasmill"), import_name(name)))
IMPORT("log") void wasmill_log(int32_t level, const void *text, int32_t length);
IMPORT("fail") _Noreturn void wasmill_fail(const void *text, int32_t length);
IMPORT("state") int32_t wasmill_state(const void *request, int32_t length, void *out, int32_t room);

// exports.c
void wasmill_set_cursor(int32_t input);
void wasmill_set_reply(const void *bytes, int32_t length);

// malloc.c
void *arena_malloc(size_t size);
void arena_free(void *pointer);
void *arena_realloc(void *pointer, size_t size);

// heap.c
void wasmill_collect(void);
int64_t wasmill_heap_size(void);
int32_t wasmill_heap_free(void);

// objects.c
void *wasmill_new(void *class);
void *wasmill_new_array(void *class, int32_t length);
void *wasmill_new_arrays(void *class, void *lengths, int32_t dimensions);
void *wasmill_clone(void *object);
void wasmill_copy_items(void *source, int32_t from, void *target, int32_t to, int32_t count);
void wasmill_set_chars(void *string, void *source, int32_t begin, int32_t end);

// floats.c
bool wasmill_parse_double(const void *text, int32_t is_float, double *value);
int64_t wasmill_shortest_digits(double value, int32_t is_float, int32_t *scale);

// system.c
void wasmill_write(int descriptor, const int8_t *bytes, int32_t offset, int32_t length);
void wasmill_sleep(int64_t millis);
void seed_at_random(unsigned seed);

#define malloc(size) arena_malloc(size)
#define free(pointer) arena_free(pointer)
#define realloc(pointer, size) arena_realloc(pointer, size)
#define srand(seed) seed_at_random(seed)
// See wasmill.udf.patches.Arithmetic.
#define wasmill_keep(value) ((void)(value))
// Only a collector with generations needs to hear of writes.
#define teavm_gc_writeBarrier(object) ((void)0)
