// The types that a function can name.

#ifndef WASMILL_TYPES_H
#define WASMILL_TYPES_H

#include "str.h"

#ifdef __cplusplus
#include <type_traits>
#endif

// A TYPE is `text`, `json` or `bytes` (a wasmill_str), `i64` (an int64_t), `f64` (a double), `bool`
// or a struct. The last two are `json` to the host.

// Makes a typedef of a struct a TYPE, as a JSON object with the listed fields:
//
//     typedef struct { int64_t sum, count; } mean;
//     WASMILL_STRUCT(mean, WASMILL_FIELD(sum, i64), WASMILL_FIELD(count, i64));
#define WASMILL_STRUCT(type, ...)                                                                  \
    typedef type wasmill_rt_ctype_##type;                                                          \
    __attribute__((unused)) WASMILL_RT_HOT const wasmill_rt_type *wasmill_rt_type_##type(void) {   \
        typedef type wasmill_rt_struct;                                                            \
        static const wasmill_rt_field wasmill_rt_fields[] = {__VA_ARGS__};                         \
        WASMILL_RT_ASSERT(WASMILL_RT_COUNT(wasmill_rt_fields) <= 64,                               \
                          "a struct has 64 fields at most");                                       \
        static const wasmill_rt_type wasmill_rt_it = {WASMILL_RT_STRUCT, "json", sizeof(type),     \
                                                      wasmill_rt_fields,                           \
                                                      WASMILL_RT_COUNT(wasmill_rt_fields)};        \
        return &wasmill_rt_it;                                                                     \
    }                                                                                              \
    WASMILL_RT_ASSERT(WASMILL_RT_IS_PLAIN(type), "the fields must be of the SDK's own types")

// A field of any TYPE but `bytes`.
#define WASMILL_FIELD(name, type)                                                                  \
    {#name,                                                                                        \
     offsetof(wasmill_rt_struct, name) +                                                           \
         0 * WASMILL_RT_SAME(&((wasmill_rt_struct *)1)->name, (WASMILL_RT_CTYPE(type) *)1),        \
     wasmill_rt_type_##type}

typedef enum {
    WASMILL_RT_I64,
    WASMILL_RT_F64,
    WASMILL_RT_BOOL,
    WASMILL_RT_TEXT,
    WASMILL_RT_JSON,
    WASMILL_RT_BYTES,
    WASMILL_RT_STRUCT,
} wasmill_rt_kind;

typedef struct {
    const char *name;
    size_t offset;
    const struct wasmill_rt_type *(*type)(void);
} wasmill_rt_field;

typedef struct wasmill_rt_type {
    wasmill_rt_kind kind;
    const char *name; // in the manifest
    size_t size;
    const wasmill_rt_field *fields;
    size_t field_count;
} wasmill_rt_type;

// A TYPE's description, and its type in C.
#define WASMILL_RT_TYPE(type) wasmill_rt_type_##type()
#define WASMILL_RT_CTYPE(type) wasmill_rt_ctype_##type

#define WASMILL_RT_BUILT_IN(type, ctype, kind, name)                                               \
    typedef ctype wasmill_rt_ctype_##type;                                                         \
    WASMILL_RT_HOT const wasmill_rt_type *wasmill_rt_type_##type(void) {                           \
        static const wasmill_rt_type it = {kind, name, sizeof(ctype), NULL, 0};                    \
        return &it;                                                                                \
    }
WASMILL_RT_BUILT_IN(i64, int64_t, WASMILL_RT_I64, "i64")
WASMILL_RT_BUILT_IN(f64, double, WASMILL_RT_F64, "f64")
WASMILL_RT_BUILT_IN(bool, bool, WASMILL_RT_BOOL, "json")
WASMILL_RT_BUILT_IN(text, wasmill_str, WASMILL_RT_TEXT, "text")
WASMILL_RT_BUILT_IN(json, wasmill_str, WASMILL_RT_JSON, "json")
WASMILL_RT_BUILT_IN(bytes, wasmill_str, WASMILL_RT_BYTES, "bytes")
#ifndef __cplusplus
WASMILL_RT_BUILT_IN(_Bool, bool, WASMILL_RT_BOOL, "json") // what `bool` expands to before C23
#endif

// Compiles only if both pointers are to one type. It evaluates neither.
#define WASMILL_RT_SAME(left, right) sizeof((left) - (right))

// `pointer`, which must have the type of the pointer `like`.
#define WASMILL_RT_RESULT_AT(like, pointer) ((void)WASMILL_RT_SAME(like, pointer), pointer)

// The address of a value, as the type that `like` points to. It does not evaluate `like`.
#ifdef __cplusplus
#define WASMILL_RT_IS_PLAIN(type) std::is_trivially_copyable<type>::value
#define WASMILL_RT_ADDRESS(like, ...) wasmill_rt_address((__typeof__(like))NULL, __VA_ARGS__)

template <class T> const T *wasmill_rt_address(T *, const std::remove_cv_t<T> &value) {
    return &value;
}
// A default argument lasts until the end of the caller's statement.
inline const wasmill_str *wasmill_rt_address(wasmill_str *, std::string_view value,
                                             wasmill_str &&str = {}) {
    str = {value.data(), value.size()};
    return &str;
}
#else
#define WASMILL_RT_IS_PLAIN(type) true
// Without the conditional, the braces would take a C string for a wasmill_str of no length.
#define WASMILL_RT_ADDRESS(like, ...) ((__typeof__ (*(like))[1]){1 ? (__VA_ARGS__) : *(like)})
#endif

WASMILL_RT_HOT bool wasmill_rt_is_scalar(const wasmill_rt_type *type) {
    return type->kind <= WASMILL_RT_BOOL;
}

// Whether a value of this type may point into the bytes that it was decoded from.
static inline bool wasmill_rt_borrows(const wasmill_rt_type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (wasmill_rt_borrows(type->fields[i].type())) return true;
    return !wasmill_rt_is_scalar(type) && type->kind != WASMILL_RT_STRUCT;
}

#endif
