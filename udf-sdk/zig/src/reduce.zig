//! Functions that fold a key's values into one.

const std = @import("std");

const frames = @import("frame.zig");
const Function = @import("function.zig").Function;
const host = @import("host.zig");
const params = @import("params.zig");
const reply = @import("reply.zig");
const values = @import("value.zig");

/// A function from the total so far and the next value to the new total. Options: `open`, and
/// `associative` if neither the grouping nor the order of records changes the result.
pub fn reduce(comptime function: anytype, comptime options: anytype) Function {
    const Caller = params.Caller(function, 2, options, &.{"associative"});
    const T = Caller.Value;
    if (Caller.Result != T or @typeInfo(@TypeOf(function)).@"fn".param_types[1] != T or @typeInfo(T) == .optional) {
        @compileError("a reduce takes two values and returns one, all of one type that is not optional");
    }
    if (Caller.main_output != null or Caller.named_outputs.len > 0) @compileError("a reduce takes no collector");
    return .{
        .kind = .reduce,
        .input = values.typeName(T),
        .output = values.typeName(T),
        .associative = @hasField(@TypeOf(options), "associative") and options.associative,
        .open = Caller.open,
        .run = Run(Caller).foldAll,
    };
}

/// One key's run of records.
fn Run(comptime Caller: type) type {
    return struct {
        /// A total is held as bytes, which outlive the arena and which a failed step cannot change.
        total: ?[]const u8 = null,
        /// The input that the total reflects, if the reply does not have it yet.
        unsent: ?u32 = null,

        fn foldAll(op: frames.Op, input: []const u8) void {
            var run: @This() = .{};
            var rest: frames.Frames = .{ .rest = input };
            var index: u32 = 0;
            while (rest.next()) |frame| : (index += 1) switch (frame.tag) {
                .state => {
                    run.send();
                    run.total = frame.value;
                },
                .record, .merge => {
                    reply.begin(index);
                    if (run.add(frame)) {
                        run.unsent = index;
                        if (op == .scan) run.send();
                    } else |err| {
                        run.send();
                        reply.writeError(index, err);
                    }
                    Caller.endRecord();
                },
                else => {},
            };
            run.send();
        }

        inline fn add(run: *@This(), frame: frames.Frame) !void {
            const next = try Caller.decode(frame.value);
            if (run.total == null) {
                run.total = frame.value;
                return;
            }
            const total = try Caller.call(.{ try Caller.decode(run.total), next }, frame);
            const bytes = values.encode(total, &number).?;
            run.total = if (Caller.Value == i64 or Caller.Value == f64) bytes else keep(bytes);
        }

        inline fn send(run: *@This()) void {
            if (run.unsent) |input| reply.write(input, .{ .tag = .state, .value = run.total });
            run.unsent = null;
        }
    };
}

var number: [8]u8 = undefined;
var kept: std.ArrayList(u8) = .empty;

/// Copies `bytes`, which may be part of the last copy. If so they fit, and nothing is reallocated.
fn keep(bytes: []const u8) []const u8 {
    kept.ensureTotalCapacity(host.allocator, bytes.len) catch host.outOfMemory();
    const copy = kept.allocatedSlice()[0..bytes.len];
    if (copy.ptr != bytes.ptr) @memmove(copy, bytes);
    return copy;
}
