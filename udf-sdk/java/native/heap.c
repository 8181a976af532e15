// The Java heap. With gc.c and objects.c it replaces TeaVM's, which takes its greatest size at the
// start, and whose collector can corrupt it as it grows. This one grows with the memory, so the
// module's `memory` is its only limit. Objects never move. The memory ends with:
//
//     heap | bitmap | mark stack
//
// The bitmap has a bit for each granule of the heap, which is set if the last collection found it
// in use. Nothing is swept: allocation walks through the runs of clear bits.

enum {
    GRANULE = 8,
    PAGE_BYTES = 64 << 10,
    // How much is zeroed at once, ahead of allocation.
    CHUNK_BYTES = 32 << 10,
    // The least room that a collection leaves.
    MIN_FREE_BYTES = 4 << 20,
};

static char *heap, *memory_end;
static size_t granules;
static uint64_t *bitmap;

// The zeroed chunk that objects are cut from.
static char *chunk_top, *chunk_end;
static size_t allocated_since_collection;

// Marks what is in use in the cleared bitmap, and returns its size in bytes.
static size_t mark_live_objects(void);

static _Noreturn void out_of_memory(void) {
    static const char reason[] = "java.lang.OutOfMemoryError: Java heap space";
    wasmill_fail(reason, sizeof reason - 1);
}

static void grow_memory_to(const void *end) {
    if ((const char *)end <= memory_end) return;
    size_t pages = ((const char *)end - memory_end + PAGE_BYTES - 1) / PAGE_BYTES;
    if (__builtin_wasm_memory_grow(0, pages) != (uintptr_t)memory_end / PAGE_BYTES) out_of_memory();
    memory_end += pages * PAGE_BYTES;
}

static void grow_heap(size_t bytes) {
    size_t added = (bytes + PAGE_BYTES - 1) / PAGE_BYTES * (PAGE_BYTES / GRANULE);
    // TeaVM's own code takes addresses as signed.
    if ((uintptr_t)heap + (uint64_t)(granules + added) * (GRANULE + 1) > INT32_MAX) out_of_memory();
    char *moved = heap + (granules + added) * GRANULE;
    grow_memory_to(moved + (granules + added) / 8);
    memmove(moved, bitmap, granules / 8);
    memset(moved + granules / 8, 0, added / 8);
    bitmap = (uint64_t *)moved;
    granules += added;
}

// The first granule in [from, to) whose bit has that value, or else `to`.
static size_t find_bit(size_t from, size_t to, bool value) {
    while (from < to) {
        uint64_t word = (value ? bitmap[from / 64] : ~bitmap[from / 64]) >> from % 64;
        if (word) return MIN(to, from + __builtin_ctzll(word));
        from += 64 - from % 64;
    }
    return to;
}

static void set_bits(size_t from, size_t to) {
    while (from < to) {
        size_t count = MIN(to - from, 64 - from % 64);
        bitmap[from / 64] |= UINT64_MAX >> (64 - count) << from % 64;
        from += count;
    }
}

// Takes the next free run that has so many bytes as the chunk, if there is one.
static bool take_chunk(size_t size) {
    size_t most = MAX(size, CHUNK_BYTES) / GRANULE;
    for (size_t end = (chunk_top - heap) / GRANULE; end < granules;) {
        size_t start = find_bit(end, granules, false);
        end = find_bit(start, MIN(granules, start + most), true);
        if ((end - start) * GRANULE >= size) {
            chunk_top = heap + start * GRANULE;
            chunk_end = heap + end * GRANULE;
            memset(chunk_top, 0, chunk_end - chunk_top);
            allocated_since_collection += chunk_end - chunk_top;
            return true;
        }
    }
    return false;
}

void wasmill_collect(void) {
    memset(bitmap, 0, granules / 8);
    size_t live = mark_live_objects();
    chunk_top = chunk_end = heap;
    allocated_since_collection = 0;
    size_t wanted = live + MAX(live / 2, MIN_FREE_BYTES);
    if (wanted > granules * GRANULE) grow_heap(wanted - granules * GRANULE);
}

static __attribute__((noinline)) void refill(size_t size) {
    if (take_chunk(size)) return;
    // If the free runs are too short to last, collecting more often would not help.
    size_t step = granules * GRANULE / 16;
    if (allocated_since_collection + size >= step) wasmill_collect();
    while (!take_chunk(size)) {
        grow_heap(MAX(size, step));
    }
}

// Returns zeroed memory.
static inline void *allocate(size_t size) {
    size = (size + GRANULE - 1) & -GRANULE;
    if (size > (size_t)(chunk_end - chunk_top)) refill(size);
    chunk_top += size;
    return chunk_top - size;
}

void teavm_initHeap(int64_t min_size, int64_t max_size) {
    heap = memory_end = (char *)(__builtin_wasm_memory_size(0) * PAGE_BYTES);
    chunk_top = chunk_end = heap;
    grow_heap(MIN_FREE_BYTES);
}

int64_t wasmill_heap_size(void) { return granules * GRANULE; }

int32_t wasmill_heap_free(void) {
    size_t used = allocated_since_collection;
    for (size_t word = 0; word < granules / 64; word++) {
        used += __builtin_popcountll(bitmap[word]) * GRANULE;
    }
    return granules * GRANULE - MIN(used, granules * GRANULE);
}

// TeaVM stores monitors relative to this. With one thread there are none.
void *teavm_gc_heapAddress;
