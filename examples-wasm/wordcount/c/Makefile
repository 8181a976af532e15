# Builds every C and C++ file in src/. Install the compiler with `pip install ziglang==0.17.1`.
ZIG ?= python3 -m ziglang
CFLAGS ?= -O2 -g -UNDEBUG -Wall -Wextra
SOURCES := $(wildcard src/*.c src/*.cpp)
WASM := --target=wasm32-wasi -mexec-model=reactor -fno-exceptions -Wl,-z,stack-size=1048576

# Always runs, since Zig has a cache of its own.
.PHONY: module.wasm
module.wasm:
	$(ZIG) cc $(WASM) $(CFLAGS) -Isdk $(SOURCES) $(if $(filter %.cpp,$(SOURCES)),-lc++) -o "$${OUT:-$@}"
