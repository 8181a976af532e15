//! Calls a function with an argument for each of its parameters' types.

const std = @import("std");

const Context = @import("Context.zig");
const Store = @import("named/Store.zig");
const scratch = @import("scratch.zig");
const setup = @import("setup.zig");
const Signature = @import("Signature.zig");

/// Refuses any option but `open` and those that are `known`.
pub fn checkOptions(comptime options: anytype, comptime known: []const []const u8) void {
    for (@typeInfo(@TypeOf(options)).@"struct".field_names) |given| {
        var list: []const u8 = "open";
        var is_known = std.mem.eql(u8, given, "open");
        for (known) |name| {
            list = list ++ ", " ++ name;
            is_known = is_known or std.mem.eql(u8, given, name);
        }
        if (!is_known) @compileError("unknown option `" ++ given ++ "`; the options here are: " ++ list);
    }
}

/// Calls the functions that were added to `signature`, and holds the config that they share.
pub fn Caller(comptime signature: Signature, comptime options: anytype) type {
    if (signature.Config == null and @hasField(@TypeOf(options), "open")) {
        @compileError("the function must take what `open` returns, as a *const T");
    }
    return struct {
        var config: (signature.Config orelse void) = undefined;

        pub fn open(input: []const u8) anyerror!void {
            if (signature.Config) |T| config = try setup.make(T, options, input);
        }

        /// `leading` is a tuple of the first arguments. `state` is for a `*State(T)` parameter.
        pub inline fn call(
            comptime function: anytype,
            leading: anytype,
            context: Context,
            state: anytype,
        ) anyerror!Signature.Result(function) {
            @setEvalBranchQuota(100_000);
            var args: std.meta.ArgsTuple(@TypeOf(function)) = undefined;
            inline for (0..args.len) |i| {
                const T = Signature.Param(function, i);
                args[i] = if (i < leading.len) leading[i] else switch (comptime Signature.Role.of(T).?) {
                    .arena => scratch.allocator(),
                    .io => std.Io.Threaded.global_single_threaded.io(),
                    .context => context,
                    .config => &config,
                    .state => state,
                    .timers => .{},
                    .collector => .{ .tag = @fromBackingInt(comptime outputTag(T.wasmill_output.name)) },
                    .named_state => .{ .store = comptime store(T, 0) },
                    .other_state => .{ .store = comptime store(T, Store.other_offset) },
                };
            }
            return @call(.auto, function, args);
        }

        fn outputTag(comptime name: []const u8) u8 {
            return if (signature.outputIndex(name)) |index| index + 1 else 0;
        }

        fn store(comptime T: type, comptime offset: u8) Store {
            return .{ .index = signature.stateIndex(T.wasmill_state.name).? + offset };
        }
    };
}
