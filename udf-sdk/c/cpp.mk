# C++ with exceptions. It compiles the .cpp files of SOURCES, and gives CPP_OBJECTS to link.
#
# Zig builds its own C++ library for Wasm without exceptions. So this builds the same sources with
# them, once on each machine: Zig's cache has the result from then on.

CPP_SOURCES := $(filter %.cpp %.cc,$(SOURCES))
CPP_OBJECTS := $(if $(CPP_SOURCES),$(CPP_SOURCES:%=.build/%.o) .build/exceptions.o .build/libc++.a)
MAKEFLAGS += $(if $(CPP_SOURCES),-j$(shell getconf _NPROCESSORS_ONLN))

CPP_CPU := -mcpu=lime1+exception_handling+reference_types
CPP_EXCEPTIONS := -fwasm-exceptions -mllvm -wasm-use-legacy-eh=false

# Sets the shell's `lib` to the folder of Zig's libraries, whose path Make could not quote.
FIND_LIB = lib=$$($(ZIG) c++ --target=wasm32-wasi -E -v -x c++ /dev/null 2>&1 | sed -n 's|^ \(.*\)/libcxx/include$$|\1|p')
# Backtraces leave out what is under `library/`.
MAP_LIB = "-ffile-prefix-map=$$lib=library" -ffile-compilation-dir=.
COMPILE_CPP = $(ZIG) c++ --target=wasm32-wasi $(CPP_CPU) $(CPP_EXCEPTIONS) $(MAP_LIB) \
	-fno-sanitize=undefined -Isdk

# All but what needs threads or files.
LIBCXX := algorithm any bind call_once charconv chrono error_category exception expected functional \
	hash ios ios.instantiations iostream locale memory memory_resource new_handler new_helpers \
	optional ostream print random random_shuffle regex ryu/d2fixed ryu/d2s ryu/f2s stdexcept string \
	strstream system_error typeinfo valarray variant vector verbose_abort
LIBCXXABI := abort_message cxa_aux_runtime cxa_default_handlers cxa_demangle cxa_exception \
	cxa_exception_storage cxa_guard cxa_handlers cxa_personality cxa_vector cxa_virtual \
	fallback_malloc private_typeinfo stdlib_exception stdlib_new_delete stdlib_stdexcept stdlib_typeinfo
LIB_FLAGS = $(CPP_EXCEPTIONS) $(MAP_LIB) -gline-tables-only -w "-I$$lib/libunwind/include"

# These always run, since Zig knows what is up to date.
.PHONY: ALWAYS

.build/%.o: % ALWAYS
	@mkdir -p $(@D)
	@$(FIND_LIB) && $(COMPILE_CPP) $(CXXFLAGS) -c $< -o $@

.build/exceptions.o: sdk/src/exceptions.cpp ALWAYS
	@mkdir -p $(@D)
	@$(FIND_LIB) && $(COMPILE_CPP) -O2 -gline-tables-only "-I$$lib/libunwind/include" -c $< -o $@

.build/libc++.a: ALWAYS
	@mkdir -p $(@D)
	@test -e $@ || echo "building the C++ library, which takes about a minute the first time on a machine"
	@$(FIND_LIB) && $(ZIG) build-lib -target wasm32-wasi $(CPP_CPU) -OReleaseFast -lc++ --name c++ -femit-bin=$@ \
		-cflags $(LIB_FLAGS) -std=c++23 "-I$$lib/libcxx/src" "-I$$lib/libcxx/libc" \
			-D_LIBCPP_BUILDING_LIBRARY -DLIBCXX_BUILDING_LIBCXXABI -D_LIBCXXABI_BUILDING_LIBRARY \
			-D_LIBCXXABI_HAS_NO_THREADS -DLIBC_NAMESPACE=__llvm_libc_common_utils -- \
		$(LIBCXX:%="$$lib/libcxx/src/%.cpp") $(LIBCXXABI:%="$$lib/libcxxabi/src/%.cpp") \
		-cflags $(LIB_FLAGS) -D_LIBUNWIND_HIDE_SYMBOLS -D_Unwind_RaiseException=wasmill_rt_raise -- \
		"$$lib/libunwind/src/Unwind-wasm.c"
