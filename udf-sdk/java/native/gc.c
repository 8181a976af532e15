// Finds the objects that are in use, for heap.c.

#include "stringhash.h"

// Which classes have fields that their layout does not describe. See TeaVM's RuntimeClass.
enum { REGULAR, WEAK_REFERENCE, REFERENCE_QUEUE, BUFFER };

// The addresses of all static fields that hold objects.
static void ***static_roots;
static size_t static_root_count;

// The mark stack has the objects that are marked, and whose fields are not yet.
static void **mark_top;
static size_t live_bytes;

// The weak references that were found, linked by `next`.
static TeaVM_Reference *weak_references;

void teavm_registerStaticGcRoots(void ***roots, int count) {
    static_roots = realloc(static_roots, (static_root_count + count) * sizeof *roots);
    memcpy(static_roots + static_root_count, roots, count * sizeof *roots);
    static_root_count += count;
}

void teavm_initStaticGcRoots(void) {}

// Null and string literals are outside the heap.
static bool is_unmarked(void *object) {
    size_t granule = ((uintptr_t)object - (uintptr_t)heap) / GRANULE;
    return granule < granules && !(bitmap[granule / 64] >> granule % 64 & 1);
}

static void mark(void *object) {
    if (!is_unmarked(object)) return;
    size_t start = ((char *)object - heap) / GRANULE;
    size_t count = (object_size(object) + GRANULE - 1) / GRANULE;
    set_bits(start, start + count);
    live_bytes += count * GRANULE;
    grow_memory_to(mark_top + 1);
    *mark_top++ = object;
}

static void mark_weak_reference(TeaVM_Reference *reference) {
    mark(reference->queue);
    if (reference->next || !reference->object) {
        // It has been cleared, or is in its queue.
        mark(reference->next);
        mark(reference->object);
    } else {
        reference->next = weak_references;
        weak_references = reference;
    }
}

static void mark_fields(void *object) {
    TeaVM_Class *class = TEAVM_CLASS_OF(object);
    if (class->itemType) {
        if (teavm_primitiveKind(class->itemType)) return;
        for (int32_t i = 0; i < TEAVM_ARRAY_LENGTH(object); i++) {
            mark(TEAVM_ARRAY_AT(object, void *, i));
        }
        return;
    }
    for (; class; class = class->superclass) {
        int kind = class->flags >> 1 & 7;
        // The number of the class's own fields that hold objects, and then their offsets.
        int16_t *layout = class->layout;
        if (kind == WEAK_REFERENCE) mark_weak_reference(object);
        if (kind == REFERENCE_QUEUE) mark(((TeaVM_ReferenceQueue *)object)->first);
        for (int i = 1; kind == REGULAR && layout && i <= layout[0]; i++) {
            mark(*(void **)((char *)object + layout[i]));
        }
    }
}

static void mark_roots(void) {
    mark(pinned);
    for (size_t i = 0; i < static_root_count; i++) {
        mark(*static_roots[i]);
    }
    for (TeaVM_Class *class = teavm_firstClass; class; class = class->next) {
        mark(class->classObject);
    }
    for (TeaVM_StackFrame *frame = teavm_stackTop; frame; frame = frame->next) {
        for (int32_t i = 0; i < frame->size; i++) {
            mark(((void **)(frame + 1))[i]);
        }
    }
}

static void clear_weak_references(void) {
    while (weak_references) {
        TeaVM_Reference *reference = weak_references;
        weak_references = reference->next;
        reference->next = NULL;
        if (is_unmarked(reference->object)) {
            reference->object = NULL;
            teavm_reference_enqueue(reference);
        }
    }
}

static void forget_interned_strings(void) {
    teavm_stringHashtableRewind();
    while (teavm_stringHashtableCurrent()) {
        if (is_unmarked(teavm_stringHashtableCurrent())) teavm_stringHashtableDelete();
        else teavm_stringHashtableNext();
    }
}

static size_t mark_live_objects(void) {
    void **mark_bottom = (void **)(bitmap + granules / 64);
    mark_top = mark_bottom;
    live_bytes = 0;
    mark_roots();
    while (mark_top > mark_bottom) {
        mark_fields(*--mark_top);
    }
    clear_weak_references();
    forget_interned_strings();
    return live_bytes;
}
