// The functions of wasmill.h, as one translation unit, so that allocation is inlined.

#include "wasmill.h"

#include <sys/param.h>

// Each of these uses those before it.
// clang-format off
#include "exports.c"
#include "malloc.c"
#include "heap.c"
#include "objects.c"
#include "gc.c"
#include "floats.c"
#include "system.c"
