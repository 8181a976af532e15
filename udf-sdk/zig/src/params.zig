//! Reads a function's signature, and calls it with an argument for each parameter's type.

const std = @import("std");

const collector = @import("collector.zig");
const Frame = @import("frame.zig").Frame;
const host = @import("host.zig");
const setup = @import("setup.zig");
const values = @import("value.zig");

/// What is known of a record beside its value.
pub const Context = struct {
    key: ?[]const u8 = null,
    /// In epoch milliseconds.
    time: ?i64 = null,
};

var scratch: std.heap.ArenaAllocator = .init(host.allocator);

/// `function` takes `value_count` record values first. `options` may have `open` and `more_options`.
pub fn Caller(
    comptime function: anytype,
    comptime value_count: usize,
    comptime options: anytype,
    comptime more_options: []const []const u8,
) type {
    @setEvalBranchQuota(1_000_000); // all of a module's functions share one
    const info = @typeInfo(@TypeOf(function)).@"fn";
    if (info.is_generic) @compileError("a function that Wasmill calls cannot be generic");
    if (info.param_types.len < value_count) @compileError("the function lacks a parameter for a value");
    for (@typeInfo(@TypeOf(options)).@"struct".field_names) |name| {
        for (more_options ++ .{"open"}) |known| {
            if (std.mem.eql(u8, name, known)) break;
        } else @compileError("unknown option `" ++ name ++ "`");
    }

    var Setup: ?type = null;
    var takes_arena = values.allocates(info.param_types[0].?);
    var main: ?collector.Output = null;
    var named: []const collector.Output = &.{};
    var tags: [info.param_types.len]u8 = @splat(0);
    for (info.param_types[value_count..], value_count..) |param, i| {
        const T = param.?;
        if (collector.outputOf(T)) |output| {
            if (output.name.len > 0) {
                named = named ++ .{output};
                tags[i] = named.len;
            } else if (main == null) {
                main = output;
            } else @compileError("a further output must be a wasmill.NamedCollector");
        } else if (T == std.mem.Allocator) {
            takes_arena = true;
        } else if (Setup == null and @typeInfo(T) == .pointer and T == *const @typeInfo(T).pointer.child) {
            Setup = @typeInfo(T).pointer.child;
        } else if (T != Context) {
            @compileError("Wasmill cannot supply a " ++ @typeName(T) ++ ": after its value, a " ++
                "function may take collectors, a wasmill.Context, an Allocator and one *const Config");
        }
    }
    if (Setup == null and @hasField(@TypeOf(options), "open")) {
        @compileError("the function must take what `open` returns, as a *const T");
    }
    const found = .{ .Setup = Setup, .takes_arena = takes_arena, .main = main, .named = named, .tags = tags };

    return struct {
        pub const Value = info.param_types[0].?;
        /// What the function returns when it succeeds.
        pub const Result = switch (@typeInfo(info.return_type.?)) {
            .error_union => |error_union| error_union.payload,
            else => info.return_type.?,
        };
        pub const main_output = found.main;
        pub const named_outputs = found.named;

        var made: (found.Setup orelse void) = undefined;

        pub fn open(input: []const u8) anyerror!void {
            if (found.Setup) |T| made = try setup.make(T, options, input);
        }

        pub inline fn decode(value: ?[]const u8) !Value {
            return values.decode(Value, scratch.allocator(), value);
        }

        pub inline fn call(given: [value_count]Value, frame: Frame) anyerror!Result {
            var args: std.meta.ArgsTuple(@TypeOf(function)) = undefined;
            inline for (info.param_types, 0..) |param, i| {
                args[i] = if (i < value_count) given[i] else switch (param.?) {
                    std.mem.Allocator => scratch.allocator(),
                    Context => .{ .key = frame.key, .time = frame.time },
                    *const @TypeOf(made) => &made,
                    else => .{ .tag = @fromBackingInt(found.tags[i]) },
                };
            }
            return @call(.auto, function, args);
        }

        /// Frees what `decode` and `call` allocated.
        pub inline fn endRecord() void {
            if (found.takes_arena and scratch.state.used_list != null) _ = scratch.reset(.retain_capacity);
        }
    };
}
