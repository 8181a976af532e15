// Wasmill functions in C11 and C++17. Include this header in any number of source files.
//
//     static wasmill_status length(wasmill_str line, wasmill_out_i64 *out) {
//         if (line.len == 0) return wasmill_error("the line is empty");
//         wasmill_emit(out, (int64_t)line.len);
//         return WASMILL_OK;
//     }
//     WASMILL_FLAT_MAP(length, text, i64);
//
// Names that start with `wasmill_rt_` or `WASMILL_RT_` are private.

#ifndef WASMILL_H
#define WASMILL_H

// Values
#include "src/json_read.h"  // wasmill_json_read, and members and items
#include "src/json_write.h" // wasmill_json_write
#include "src/memory.h"     // scratch memory and new strings
#include "src/str.h"        // wasmill_str
#include "src/types.h"      // the types that a function can name, and WASMILL_STRUCT

// The kinds of function
#include "src/flat_map.h" // flat_map, map and filter
#include "src/fold.h"     // reduce and aggregate
#include "src/function.h" // options of any kind
#include "src/process.h"  // process and timers

// What a function can use
#include "src/collections.h" // lists and maps as state
#include "src/config.h"      // config and files
#include "src/context.h"     // the record's key, time, window and headers
#include "src/emit.h"        // outputs
#include "src/errors.h"      // errors and logs
#include "src/migrate.h"     // state versions
#include "src/state.h"       // values as state

// What the host calls
#include "src/exports.h"

#endif
