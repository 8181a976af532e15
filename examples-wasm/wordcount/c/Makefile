# Builds every C and C++ file in src/. Install the compiler with `pip install ziglang==0.17.1`.
ZIG ?= python3 -m ziglang
CFLAGS ?= -O2 -g -UNDEBUG -Wall -Wextra
# With a full -g, backtraces would show mangled names.
CXXFLAGS ?= -std=c++20 -O2 -gline-tables-only -UNDEBUG -Wall -Wextra
SOURCES := $(wildcard src/*.c src/*.cpp)
WASM := --target=wasm32-wasi -mexec-model=reactor -Wl,-z,stack-size=1048576

.DEFAULT_GOAL := module.wasm
include sdk/cpp.mk

# Always runs, since Zig has a cache of its own.
.PHONY: module.wasm
module.wasm: $(CPP_OBJECTS)
	$(ZIG) cc $(WASM) $(CFLAGS) -Isdk $(filter-out $(CPP_SOURCES),$(SOURCES)) $^ -o "$${OUT:-$@}"
