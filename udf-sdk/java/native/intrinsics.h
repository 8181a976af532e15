// The bodies of wasmill.udf.patches.Intrinsics. The caller's frame serves for their exceptions.

#pragma once

void wasmill_java_bad_string_index(int32_t index, int32_t length);

static inline TeaVM_Array *chars_of(void *string) {
    return ((TeaVM_String *)teavm_nullCheck(string))->characters;
}

static inline void check_range(void *array, int32_t from, int32_t count) {
    if ((from | count) < 0 || count > TEAVM_ARRAY_LENGTH(teavm_nullCheck(array)) - from) {
        teavm_throwArrayIndexOutOfBoundsException();
        __builtin_unreachable();
    }
}

static inline int32_t wasmill_string_length(void *string) { return chars_of(string)->size; }

static inline int32_t wasmill_char_at(void *string, int32_t index) {
    TeaVM_Array *chars = chars_of(string);
    if ((uint32_t)index >= (uint32_t)chars->size) {
        wasmill_java_bad_string_index(index, chars->size);
        __builtin_unreachable();
    }
    return TEAVM_ARRAY_AT(chars, char16_t, index);
}

static inline int32_t wasmill_index_of(void *string, int32_t code_point, int32_t from) {
    int32_t length = chars_of(string)->size;
    const char16_t *chars = TEAVM_ARRAY_DATA(chars_of(string), char16_t);
    bool is_pair = code_point > 0xffff;
    int32_t first = is_pair ? 0xd7c0 + (code_point >> 10) : code_point;
    for (int32_t i = from < 0 ? 0 : from; i < length - is_pair; i++) {
        if (chars[i] == first && (!is_pair || chars[i + 1] == 0xdc00 + (code_point & 0x3ff)))
            return i;
    }
    return -1;
}

static inline int32_t wasmill_get_int(void *bytes, int32_t at) {
    int32_t value;
    check_range(bytes, at, sizeof value);
    memcpy(&value, TEAVM_ARRAY_DATA(bytes, char) + at, sizeof value);
    return value;
}

static inline void wasmill_set_int(void *bytes, int32_t at, int32_t value) {
    check_range(bytes, at, sizeof value);
    memcpy(TEAVM_ARRAY_DATA(bytes, char) + at, &value, sizeof value);
}
