// Reports a C++ exception that leaves a function, with the place of its `throw`.
//
// A Wasm guest cannot read its own stack, and cannot tell at a `throw` whether anything will catch
// it. The host sees the stack at a trap, which also voids the call. So when an exception escapes,
// the call is run again, and traps at the same `throw`.

#include <cxxabi.h>
#include <unwind.h>

#include <exception>
#include <string>
#include <typeinfo>
#include <vector>

#include "wasmill.h"

// The tag of C++ exceptions, which Zig's compiler-rt lacks.
__asm__(".globl __cpp_exception\n.tagtype __cpp_exception i32\n__cpp_exception:");

// libunwind's `_Unwind_RaiseException`, which `cpp.mk` renames.
extern "C" _Unwind_Reason_Code wasmill_rt_raise(_Unwind_Exception *exception);

namespace {

// The answers to a call's requests on named states. A second run gets these, as the host would show
// it the writes of the first.
class Journal {
  public:
    struct Diverged {};

    wasmill_str record(wasmill_str request) {
        wasmill_str answer = wasmill_rt_ask_host(request);
        if (size <= MAX_SIZE) {
            size += sizeof(Entry) + request.len + answer.len;
            entries.push_back({std::string(request), std::string(answer)});
        }
        return answer;
    }

    wasmill_str replay(wasmill_str request) {
        if (next == entries.size() || entries[next].request != std::string_view(request))
            throw Diverged{};
        return wasmill_rt_str(entries[next++].answer);
    }

  private:
    static constexpr size_t MAX_SIZE = 1 << 20;
    struct Entry {
        std::string request, answer;
    };
    std::vector<Entry> entries;
    size_t size = 0, next = 0;
};

Journal *journal;
uint64_t calls;
uintptr_t throws;       // in this run
uintptr_t fatal_throw;  // in a second run, the number of the one that escaped
const char *fatal_text; // and what it was
bool is_inspecting;

// The exceptions that are unwinding the stack. There are several if a destructor throws.
_Unwind_Exception *in_flight[8];

_Unwind_Exception **innermost_in_flight() {
    size_t count = static_cast<size_t>(std::uncaught_exceptions());
    return count > 0 && count <= std::size(in_flight) ? &in_flight[count - 1] : nullptr;
}

std::string current_type() {
    const char *mangled = abi::__cxa_current_exception_type()->name();
    char *demangled = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
    std::string name = demangled ? demangled : mangled;
    free(demangled);
    for (std::string_view noise : {"__1::", "(anonymous namespace)::"})
        for (size_t at; (at = name.find(noise)) != name.npos;) name.erase(at, noise.size());
    return name;
}

std::string describe_current() {
    try {
        throw;
    } catch (const std::exception &error) {
        return current_type() + ": " + error.what();
    } catch (const std::string &text) {
        return "std::string: " + text;
    } catch (const char *text) {
        return std::string("string: ") + (text ? text : "");
    } catch (...) {
        return "exception of type " + current_type();
    }
}

// The number of the `throw` that first raised the exception in hand. The ABI puts the unwinder's
// header right before the object.
uintptr_t origin_of_current() {
    auto *header = static_cast<_Unwind_Exception *>(abi::__cxa_current_primary_exception()) - 1;
    return header->private_2 ? header->private_2 : throws;
}

wasmill_str wasmill_rt_guarded_call(uint32_t function, uint32_t op, wasmill_str frames) {
    // The host blames a record only in an instance's first call after `open`.
    bool may_be_blamed = calls++ < 2;
    Journal answers;
    journal = &answers;
    wasmill_rt.ask = nullptr;
    if (may_be_blamed)
        wasmill_rt.ask = [](wasmill_str request) { return journal->record(request); };
    throws = 0;
    uintptr_t origin;
    std::string text;
    try {
        return wasmill_rt_call(function, op, frames);
    } catch (...) {
        origin = origin_of_current();
        text = describe_current();
    }

    uint32_t cursor = wasmill_rt.cursor;
    if (may_be_blamed) {
        wasmill_rt.ask = [](wasmill_str request) { return journal->replay(request); };
        throws = 0;
        fatal_throw = origin;
        fatal_text = text.c_str();
        try {
            wasmill_rt_call(function, op, frames);
        } catch (...) {
            // This run took another path, as when the first has changed a global.
        }
    }
    wasmill_rt.cursor = cursor;
    wasmill_rt_fail("uncaught %s", text.c_str());
}

// In Wasm an exception that meets `noexcept` is not caught first, so the default handler misses it.
[[noreturn]] void wasmill_rt_terminate() {
    if (auto **exception = innermost_in_flight()) abi::__cxa_begin_catch(*exception);
    if (!std::current_exception()) wasmill_rt_fail("the function called `std::terminate`");
    wasmill_rt_fail("terminated by %s", describe_current().c_str());
}

// Before the constructors of the user's globals.
__attribute__((constructor(101))) void install() {
    wasmill_rt.call = wasmill_rt_guarded_call;
    std::set_terminate(wasmill_rt_terminate);
}

// Raises the exception, and looks at it before any of the function's frames is unwound.
_Unwind_Reason_Code wasmill_rt_inspect(_Unwind_Exception *exception) {
    struct Scope {
        Scope() { is_inspecting = true; }
        ~Scope() { is_inspecting = false; }
    } scope;
    try {
        return wasmill_rt_raise(exception);
    } catch (...) {
        std::string text = describe_current();
        if (fatal_text && text == fatal_text) wasmill_rt_fail("uncaught %s", fatal_text);
        // Nothing here can catch what a global's constructor throws, but the host quotes this.
        if (calls == 0) fprintf(stderr, "thrown in a global's constructor: %s\n", text.c_str());
        throw;
    }
}

} // namespace

extern "C" _Unwind_Reason_Code _Unwind_RaiseException(_Unwind_Exception *exception) {
    if (auto **slot = innermost_in_flight()) *slot = exception;
    if (is_inspecting) return wasmill_rt_raise(exception);
    throws++;
    bool is_new = !exception->private_2; // libunwind does not use this field in Wasm
    if (is_new) exception->private_2 = throws;
    bool is_wanted = throws == fatal_throw || (calls == 0 && is_new);
    return is_wanted ? wasmill_rt_inspect(exception) : wasmill_rt_raise(exception);
}
