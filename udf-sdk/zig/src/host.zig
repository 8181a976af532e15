//! The host's imports, and what stands for them in a native test.

const builtin = @import("builtin");
const std = @import("std");

const is_wasm = builtin.cpu.arch.isWasm();

/// For memory that outlives a record.
pub const allocator = if (is_wasm) std.heap.wasm_allocator else std.heap.smp_allocator;

/// Holds a reason or a log line. The host keeps no more of either.
pub const Line = [8192]u8;

const imports = struct {
    extern "wasmill" fn log(level: u32, text: [*]const u8, len: usize) void;
    extern "wasmill" fn fail(text: [*]const u8, len: usize) noreturn;
    extern "wasmill" fn state(request: [*]const u8, len: usize, out: [*]u8, room: usize) usize;
};

/// Takes the host's part in `state`, in the SDK's own tests.
pub var fake_state: ?*const fn (request: []const u8, out: []u8) usize = null;

/// Carries out a request on a named state, and returns the length of the answer. If `out` is too
/// short for it, an empty request gets it again.
pub fn state(request: []const u8, out: []u8) usize {
    if (is_wasm) return imports.state(request.ptr, request.len, out.ptr, out.len);
    const fake = fake_state orelse @panic("named states need the host: use `wasmill test`");
    return fake(request, out);
}

/// Formats as much as fits in `line`.
pub fn print(line: *Line, comptime format: []const u8, args: anytype) []const u8 {
    var writer: std.Io.Writer = .fixed(line);
    writer.print(format, args) catch {};
    return writer.buffered();
}

pub fn log(
    comptime level: std.log.Level,
    comptime scope: @EnumLiteral(),
    comptime format: []const u8,
    args: anytype,
) void {
    if (!is_wasm) return std.log.defaultLog(level, scope, format, args);
    var line: Line = undefined;
    const prefix = if (scope == .default) "" else @tagName(scope) ++ ": ";
    const text = print(&line, prefix ++ format, args);
    const number = switch (level) {
        .debug => 0,
        .info => 1,
        .warn => 2,
        .err => 3,
    };
    imports.log(number, text.ptr, text.len);
}

/// Ends the call as a trap does, with a reason.
pub fn trap(comptime format: []const u8, args: anytype) noreturn {
    @branchHint(.cold);
    if (!is_wasm) std.debug.panic(format, args);
    var line: Line = undefined;
    const text = print(&line, format, args);
    imports.fail(text.ptr, text.len);
}

pub fn outOfMemory() noreturn {
    trap("out of memory", .{});
}

pub fn panic(message: []const u8, _: ?usize) noreturn {
    trap("panic: {s}", .{message});
}
