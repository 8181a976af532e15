//! Functions that take one record at a time.

const frames = @import("frame.zig");
const Function = @import("function.zig").Function;
const params = @import("params.zig");
const reply = @import("reply.zig");
const values = @import("value.zig");

/// A function that emits any number of records to its `Collector`. Option: `open`.
pub fn flatMap(comptime function: anytype, comptime options: anytype) Function {
    const Caller = params.Caller(function, 1, options, &.{});
    const output = Caller.main_output orelse @compileError("a flatMap takes a wasmill.Collector(T)");
    if (Caller.Result != void) @compileError("a flatMap returns void or !void");
    return declare(Caller, output.type_name);
}

/// A function that returns one value for each record. A job runs it as a `flat_map`. Option: `open`.
pub fn map(comptime function: anytype, comptime options: anytype) Function {
    const Caller = params.Caller(function, 1, options, &.{});
    if (Caller.main_output != null) @compileError("a map takes no wasmill.Collector: use flatMap");
    return declare(Caller, values.typeName(Caller.Result));
}

fn declare(comptime Caller: type, comptime output: []const u8) Function {
    const loop = struct {
        fn run(_: frames.Op, input: []const u8) void {
            var rest: frames.Frames = .{ .rest = input };
            var index: u32 = 0;
            while (rest.next()) |frame| : (index += 1) {
                if (frame.tag != .record) continue;
                reply.begin(index);
                const start = reply.len;
                apply(frame) catch |err| {
                    reply.len = start;
                    reply.writeError(index, err);
                };
                Caller.endRecord();
            }
        }

        inline fn apply(frame: frames.Frame) !void {
            const result = try Caller.call(.{try Caller.decode(frame.value)}, frame);
            if (Caller.Result != void) values.write(reply.cursor, .{ .tag = .record }, result);
        }
    };
    return .{
        .kind = .flat_map,
        .input = values.typeName(Caller.Value),
        .output = output,
        .outputs = Caller.named_outputs,
        .open = Caller.open,
        .run = loop.run,
    };
}
