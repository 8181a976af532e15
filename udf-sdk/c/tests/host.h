// A host for native tests: it builds a call, and shows the reply as text.

#ifndef HOST_H
#define HOST_H

#include "wasmill.h"

enum { OPEN, APPLY, SCAN, RESULT, MIGRATE };
enum { RECORD = 0, WATERMARK = 64, STATE = 80, MERGE = 81, CONFIG = 96, FILE_TAG = 97 };

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define CHECK_TEXT(got, wanted) check_text(got, wanted, __FILE__, __LINE__)
void check(bool holds, const char *condition, const char *file, int line);
void check_text(const char *got, const char *wanted, const char *file, int line);

// The same series in every run.
uint32_t below(uint32_t bound);

// Adds a frame to the next call. A NULL key, time or value is an absent one.
void add_frame(uint8_t tag, const char *key, const int64_t *time, const void *value, size_t len);
void add_text(uint8_t tag, const char *key, const char *value);

// Gives `INPUT:TAG KEY@TIME=VALUE;` for each frame of the reply, with bytes that do not print in
// hex.
const char *call(const char *function, uint32_t op);

void test_calls(void);
void test_config(void);
void test_json(void);

#endif
