//! Functions with a state and timers for each key.

const std = @import("std");

const caller = @import("caller.zig");
const Context = @import("Context.zig");
const Function = @import("exports.zig").Function;
const frames = @import("frame.zig");
const inputs = @import("inputs.zig");
const migrate = @import("migrate.zig");
const reply = @import("reply.zig");
const scratch = @import("scratch.zig");
const Signature = @import("Signature.zig");
const state = @import("state.zig");
const Timer = @import("timers.zig").Timer;
const values = @import("value.zig");

/// From this size on, a state is encoded once for several records where the host allows it.
const large_state_len = 256;

/// A function that may take a `*State(T)`, named states and `Timers`. Options: `open`, those of a
/// migration, and `on_timer`, which is such a function with a `Timer` in place of the value.
pub fn process(comptime function: anytype, comptime options: anytype) Function {
    caller.checkOptions(options, migrate.option_names ++ .{"on_timer"});
    const has_on_timer = @hasField(@TypeOf(options), "on_timer");
    const signature = read: {
        const allowed = &.{ .collector, .state, .timers, .named_state };
        var signature: Signature = .{};
        signature.add("a process function", function, 1, allowed);
        if (has_on_timer) signature.add("`on_timer`", options.on_timer, 1, allowed);
        migrate.addHooks(&signature, options);
        break :read signature;
    };
    Signature.expectVoid("a process function", function);
    if (has_on_timer) {
        Signature.expectVoid("`on_timer`", options.on_timer);
        if (Signature.Param(options.on_timer, 0) != Timer) @compileError("`on_timer` must take a wasmill.Timer first");
    } else if (signature.takes_timers) {
        @compileError("a function that takes wasmill.Timers needs the option `on_timer`");
    }
    const Caller = caller.Caller(signature, options);
    const Value = Signature.Param(function, 0);
    const T = signature.State orelse values.Bytes;
    const Migration = migrate.Migration(T, signature, options);

    const calls = struct {
        fn run(op: frames.Op, input: []const u8) void {
            if (op == .migrate) Migration.run(input) else eachEvent(T, input, handle);
        }

        inline fn handle(frame: frames.Frame, context: Context, current: *state.State(T)) !void {
            if (frame.tag == .record) {
                return Caller.call(function, .{try inputs.decode(Value, frame.value, context)}, context, current);
            }
            if (has_on_timer) return Caller.call(options.on_timer, .{Timer.fromFrame(frame)}, context, current);
        }
    };
    return .{
        .info = Migration.describe(.{
            .kind = .process,
            .input = inputs.commonTypeOf(Value),
            .inputs = inputs.typesOf(Value),
            .output = signature.main_output orelse
                @compileError("a process function or its `on_timer` must take a wasmill.Collector(T)"),
            .outputs = signature.outputs,
            .state = values.stateTypeOf(T),
        }),
        .open = Caller.open,
        .run = calls.run,
    };
}

/// Answers each record and timer of `input` with what `handle` does.
inline fn eachEvent(comptime T: type, input: []const u8, comptime handle: anytype) void {
    var run_state: state.RunState(T) = .{};
    var context: Context = .{};
    var allows_unsaved = false;
    // Whether the last answer was `.unsaved`. If an error follows, the host runs the rest again.
    var is_unsaved = false;
    var skips_run = false;
    var rest: frames.Frames = .{ .rest = input };
    var index: u32 = 0;
    while (rest.next()) |frame| : (index += 1) switch (frame.tag) {
        .clock => {
            context.processing_time = frame.time;
            allows_unsaved = std.mem.eql(u8, frame.value orelse "", "\x01");
        },
        .watermark => context.watermark = frame.time.?,
        .state => {
            context.key = frame.key;
            run_state.start(frame.value);
            is_unsaved = false;
            skips_run = false;
        },
        .record, .timer => if (!skips_run) {
            reply.begin(index);
            context.time = frame.time;
            context.attrs = frame.attrs;
            const start = reply.len;
            const is_written = attempt(T, &run_state, frame, context, handle) catch |err| {
                reply.fail(start, err);
                run_state.revert();
                skips_run = is_unsaved;
                continue;
            };
            if (is_written or is_unsaved) {
                const is_large = if (run_state.encoded) |bytes| bytes.len >= large_state_len else false;
                is_unsaved = allows_unsaved and is_large and frame.tag == .record and recordFollows(rest);
                if (is_unsaved) {
                    reply.write(.{ .tag = .unsaved, .value = "" });
                } else {
                    reply.write(.{ .tag = .state, .value = run_state.save() });
                }
            }
            run_state.endEvent();
        },
        else => {},
    };
    scratch.reset();
}

/// Handles one event, and returns whether it wrote the state.
inline fn attempt(
    comptime T: type,
    run_state: *state.RunState(T),
    frame: frames.Frame,
    context: Context,
    comptime handle: anytype,
) !bool {
    const current = try run_state.load();
    current.written = false;
    try handle(frame, context, current);
    return current.written;
}

/// Whether the run's next event is a record.
fn recordFollows(rest: frames.Frames) bool {
    var ahead = rest;
    while (ahead.next()) |frame| switch (frame.tag) {
        .record => return true,
        .state, .timer, .clock => break,
        else => {},
    };
    return false;
}
