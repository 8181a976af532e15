//! What a module exports to the host.

const builtin = @import("builtin");
const std = @import("std");

const frames = @import("frame.zig");
const host = @import("host.zig");
const manifest = @import("manifest.zig");
const reply = @import("reply.zig");

/// One function of a module, as `flatMap`, `reduce` and the like make it.
pub const Function = struct {
    info: manifest.Function,
    open: *const fn (input: []const u8) anyerror!void,
    /// Answers any call but `.open`.
    run: *const fn (op: frames.Op, input: []const u8) void,
};

/// Makes a module of `functions`, each under its field's name. Call it once, in a `comptime` block.
/// For a target other than Wasm it does nothing, so `zig test` works on the same file.
pub fn exportFunctions(comptime functions: anytype) void {
    if (!builtin.cpu.arch.isWasm()) return;
    const module = Module(functions);
    const exports = struct {
        var input: []u8 = &.{};

        export fn wasmill_manifest() u64 {
            return span(module.describe(host.allocator) catch host.outOfMemory());
        }

        export fn wasmill_cursor() *const u32 {
            return &reply.cursor;
        }

        export fn wasmill_buffer(len: usize) [*]u8 {
            host.allocator.free(input);
            input = host.allocator.alloc(u8, @max(len, 1)) catch host.outOfMemory();
            return input.ptr;
        }

        export fn wasmill_call(function: usize, op: frames.Op, len: usize) u64 {
            return span(module.call(function, op, input[0..len]));
        }
    };
    _ = exports;
}

fn span(bytes: []const u8) u64 {
    // An empty slice may point outside the memory.
    return if (bytes.len == 0) 0 else @as(u64, @intFromPtr(bytes.ptr)) << 32 | bytes.len;
}

pub fn Module(comptime functions: anytype) type {
    const names = @typeInfo(@TypeOf(functions)).@"struct".field_names;
    return struct {
        const all = all: {
            var list: [names.len]Function = undefined;
            for (&list, names) |*function, name| {
                function.* = @field(functions, name);
                function.info.name = name;
            }
            break :all list;
        };

        /// The manifest, as JSON.
        pub fn describe(gpa: std.mem.Allocator) ![]u8 {
            var infos: [names.len]manifest.Function = undefined;
            for (&infos, all) |*info, function| info.* = function.info;
            const module: manifest.Module = .{ .functions = &infos };
            return std.json.Stringify.valueAlloc(gpa, module, .{ .emit_null_optional_fields = false });
        }

        pub fn call(number: usize, op: frames.Op, input: []const u8) []const u8 {
            reply.len = 0;
            reply.begin(0);
            switch (op) {
                .open => open(all[number], input),
                .apply, .scan, .result, .migrate => all[number].run(op, input),
                _ => host.trap("the host asked for an operation that this module does not have", .{}),
            }
            return reply.written();
        }
    };
}

fn open(function: Function, input: []const u8) void {
    function.open(input) catch |err| return reply.fail(0, err);
    const limit = frames.find(input, .reply_limit, "") orelse return;
    reply.limit = @intCast(@min(std.mem.readInt(u64, limit[0..8], .little), std.math.maxInt(i32)));
}
