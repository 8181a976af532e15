// The three functions that LLVM lowers setjmp and longjmp to, which Zig's C library leaves out.
// LLVM needs them outside the translation unit that uses them.

#include <stdint.h>

// What a jmp_buf holds. LLVM's code reads `thrown` where it catches.
typedef struct {
    void *invocation;
    uint32_t label;
    struct {
        void *buffer;
        int value;
    } thrown;
} JumpBuffer;

__asm__(".globl __c_longjmp\n.tagtype __c_longjmp i32\n__c_longjmp:");

void __wasm_setjmp(void *buffer, uint32_t label, void *invocation) {
    *(JumpBuffer *)buffer = (JumpBuffer){.invocation = invocation, .label = label};
}

uint32_t __wasm_setjmp_test(void *buffer, void *invocation) {
    JumpBuffer *jump = buffer;
    return jump->invocation == invocation ? jump->label : 0;
}

void __wasm_longjmp(void *buffer, int value) {
    enum { C_LONGJMP = 1 };
    JumpBuffer *jump = buffer;
    jump->thrown.buffer = buffer;
    jump->thrown.value = value;
    __builtin_wasm_throw(C_LONGJMP, &jump->thrown);
}
