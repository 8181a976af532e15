// Makes objects and arrays in TeaVM's layout, in place of its Allocator.

// An object that only C refers to, while that allocates another. The collector keeps it.
static void *pinned;

// A primitive type's `size` is that of its values, and a class's that of its objects.
static size_t item_size(TeaVM_Class *array_class) {
    TeaVM_Class *item = array_class->itemType;
    return teavm_primitiveKind(item) ? item->size : sizeof(void *);
}

static size_t array_size(TeaVM_Class *array_class, size_t length) {
    size_t item = item_size(array_class);
    return ((sizeof(TeaVM_Array) + item - 1) & -item) + item * length;
}

static size_t object_size(void *object) {
    TeaVM_Class *class = TEAVM_CLASS_OF(object);
    return class->itemType ? array_size(class, TEAVM_ARRAY_LENGTH(object)) : class->size;
}

void *wasmill_new(void *class) {
    TeaVM_Object *object = allocate(((TeaVM_Class *)class)->size);
    object->header = TEAVM_PACK_CLASS(class);
    return object;
}

void *wasmill_new_array(void *class, int32_t length) {
    if ((uint64_t)(uint32_t)length * item_size(class) > INT32_MAX) out_of_memory();
    TeaVM_Array *array = allocate(array_size(class, length));
    array->parent.header = TEAVM_PACK_CLASS(class);
    array->size = length;
    // TeaVM's C makes a string from an array that nothing refers to yet.
    return pinned = array;
}

void *wasmill_new_arrays(void *class, void *lengths, int32_t dimensions) {
    TEAVM_ALLOC_STACK(1);
    TEAVM_CALL_SITE(-1);
    TEAVM_GC_ROOT(0, NULL);
    int32_t *length = lengths;
    void *array = TEAVM_GC_ROOT(0, wasmill_new_array(class, *length));
    for (int32_t i = 0; dimensions > 1 && i < *length; i++) {
        void *item =
            wasmill_new_arrays(((TeaVM_Class *)class)->itemType, length + 1, dimensions - 1);
        TEAVM_ARRAY_AT(array, void *, i) = item;
    }
    TEAVM_RELEASE_STACK;
    return array;
}

void *wasmill_clone(void *object) {
    pinned = object;
    size_t size = object_size(object);
    TeaVM_Object *copy = memcpy(allocate(size), object, size);
    copy->hash = 0;
    return copy;
}

// WebAssembly's own copy is a call into the host, which takes longer than a few bytes do.
__attribute__((no_builtin)) static void move_bytes(char *target, const char *source, size_t size) {
    if (size > 32 || (target > source && target < source + size)) {
        __builtin_memmove(target, source, size);
        return;
    }
    while (size--) {
        *target++ = *source++;
    }
}

// The two arrays have items of one size.
void wasmill_copy_items(void *source, int32_t from, void *target, int32_t to, int32_t count) {
    check_range(source, from, count);
    check_range(target, to, count);
    TeaVM_Class *class = TEAVM_CLASS_OF(source);
    move_bytes((char *)target + array_size(class, to), (char *)source + array_size(class, from),
               count * item_size(class));
}

// Gives a new string the characters in a range of another, which the caller has checked.
void wasmill_set_chars(void *string, void *source, int32_t begin, int32_t end) {
    TeaVM_Array *chars = wasmill_new_array(teavm_charArrayClass, end - begin);
    wasmill_copy_items(chars_of(source), begin, chars, 0, end - begin);
    ((TeaVM_String *)string)->characters = chars;
}
