// TeaVM's malloc, mainly for its table of interned strings. The C library's own would grow the
// memory, whose end belongs to the Java heap, so this one has a fixed arena.

enum { ARENA_SIZE = 8 << 20, SIZE_CLASSES = 24 };

// A block has 2^size_class bytes, this header included.
typedef struct Block {
    uint32_t size_class;
    struct Block *next_free;
} Block;

static _Alignas(8) char arena[ARENA_SIZE];
static size_t arena_used;
static Block *free_blocks[SIZE_CLASSES];

static _Noreturn void arena_is_full(void) {
    static const char reason[] = "the interned strings need more than 8 MiB";
    wasmill_fail(reason, sizeof reason - 1);
}

void *arena_malloc(size_t size) {
    if (size > ARENA_SIZE - sizeof(Block)) arena_is_full();
    uint32_t size_class = 32 - __builtin_clz(size + sizeof(Block) - 1);
    Block *block = free_blocks[size_class];
    if (block) {
        free_blocks[size_class] = block->next_free;
    } else {
        if (1u << size_class > ARENA_SIZE - arena_used) arena_is_full();
        block = (Block *)(arena + arena_used);
        block->size_class = size_class;
        arena_used += 1u << size_class;
    }
    return block + 1;
}

void arena_free(void *pointer) {
    if (!pointer) return;
    Block *block = (Block *)pointer - 1;
    block->next_free = free_blocks[block->size_class];
    free_blocks[block->size_class] = block;
}

void *arena_realloc(void *pointer, size_t size) {
    void *resized = arena_malloc(size);
    if (pointer) {
        size_t old_size = (1u << ((Block *)pointer - 1)->size_class) - sizeof(Block);
        memcpy(resized, pointer, old_size < size ? old_size : size);
        arena_free(pointer);
    }
    return resized;
}
