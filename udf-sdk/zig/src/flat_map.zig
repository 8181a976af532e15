//! Functions that take one record at a time.

const caller = @import("caller.zig");
const Collector = @import("collector.zig").Collector;
const Function = @import("exports.zig").Function;
const frames = @import("frame.zig");
const ValueType = @import("manifest.zig").ValueType;
const reply = @import("reply.zig");
const scratch = @import("scratch.zig");
const Signature = @import("Signature.zig");
const values = @import("value.zig");

/// A function that emits any number of records to its `Collector`. Option: `open`.
pub fn flatMap(comptime function: anytype, comptime options: anytype) Function {
    return declare(.flatMap, function, options);
}

/// A function that returns one value for each record. A job runs it as a `flat_map`, or as a
/// `key_by` that makes the value the key. Option: `open`.
pub fn map(comptime function: anytype, comptime options: anytype) Function {
    return declare(.map, function, options);
}

/// A function that returns whether a record passes, unchanged and with its headers. A job runs it
/// as a `flat_map`. Option: `open`.
pub fn filter(comptime function: anytype, comptime options: anytype) Function {
    return declare(.filter, function, options);
}

const Shape = enum { flatMap, map, filter };

fn declare(comptime shape: Shape, comptime function: anytype, comptime options: anytype) Function {
    caller.checkOptions(options, &.{});
    const signature = read: {
        var signature: Signature = .{};
        signature.add("a " ++ @tagName(shape), function, 1, &.{.collector});
        break :read signature;
    };
    const Caller = caller.Caller(signature, options);
    const Value = Signature.Param(function, 0);
    const Result = Signature.Result(function);
    if (shape == .flatMap) Signature.expectVoid("a flatMap", function);
    if (shape == .map and Result == void) @compileError("a map must return a value; a flatMap emits them");
    if (shape == .filter and Result != bool) @compileError("a filter must return bool or !bool");

    const calls = struct {
        fn run(_: frames.Op, input: []const u8) void {
            eachRecord(input, apply);
        }

        inline fn apply(frame: frames.Frame) !void {
            const value = try values.decode(Value, scratch.allocator(), frame.value, .record);
            const result = try Caller.call(function, .{value}, .fromFrame(frame), {});
            if (shape != .filter) return emitReturned(result);
            if (result) reply.write(.{ .tag = .record, .value = frame.value, .attrs = frame.attrs });
        }
    };
    return .{
        .info = .{
            .kind = .flat_map,
            .input = values.typeOf(Value),
            .output = outputType("a " ++ @tagName(shape), signature, if (shape == .filter) Value else Result),
            .outputs = signature.outputs,
        },
        .open = Caller.open,
        .run = calls.run,
    };
}

/// The type of the main output, which a function either returns as `Result` or emits.
pub fn outputType(comptime what: []const u8, comptime signature: Signature, comptime Result: type) ValueType {
    if (Result == void) {
        return signature.main_output orelse @compileError(what ++ " that returns void takes a wasmill.Collector(T)");
    }
    if (signature.main_output != null) @compileError(what ++ " that returns a value takes no wasmill.Collector");
    return values.typeOf(Result);
}

/// Emits what a function has returned, unless that is `void`.
pub inline fn emitReturned(result: anytype) void {
    if (@TypeOf(result) != void) Collector(@TypeOf(result)).emit(.{ .tag = .record }, result);
}

/// Answers each record of `input` with what `apply` emits, or with its error.
pub inline fn eachRecord(input: []const u8, comptime apply: anytype) void {
    var rest: frames.Frames = .{ .rest = input };
    var index: u32 = 0;
    while (rest.next()) |frame| : (index += 1) {
        if (frame.tag != .record) continue;
        reply.begin(index);
        const start = reply.len;
        apply(frame) catch |err| reply.fail(start, err);
        scratch.reset();
    }
}
