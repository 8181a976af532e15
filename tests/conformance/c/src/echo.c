// Every value type, in and out. With `basics.c`, this shows that source files share one SDK.

#include "wasmill.h"

static wasmill_status echo_text(wasmill_str value, wasmill_out_text *out) {
    wasmill_emit(out, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(echo_text, text, text);

static wasmill_status echo_i64(int64_t value, wasmill_out_i64 *out) {
    wasmill_emit(out, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(echo_i64, i64, i64);

static wasmill_status echo_f64(double value, wasmill_out_f64 *out) {
    wasmill_emit(out, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(echo_f64, f64, f64);

static wasmill_status echo_bytes(wasmill_str value, wasmill_out_bytes *out) {
    wasmill_emit(out, value);
    return WASMILL_OK;
}
WASMILL_FLAT_MAP(echo_bytes, bytes, bytes);
