//! Functions that fold a key's records into one accumulator.

const caller = @import("caller.zig");
const Context = @import("Context.zig");
const Function = @import("exports.zig").Function;
const flat_map = @import("flat_map.zig");
const frames = @import("frame.zig");
const migrate = @import("migrate.zig");
const reply = @import("reply.zig");
const scratch = @import("scratch.zig");
const Signature = @import("Signature.zig");
const RunState = @import("state.zig").RunState;
const values = @import("value.zig");

/// A function from the total so far and the next value to the new total. Options: `open`, those of
/// a migration, and `associative` if neither the grouping nor the order of records matters.
pub fn reduce(comptime function: anytype, comptime options: anytype) Function {
    caller.checkOptions(options, migrate.option_names ++ .{"associative"});
    const signature = read: {
        var signature: Signature = .{};
        signature.add("a reduce", function, 2, &.{});
        migrate.addHooks(&signature, options);
        break :read signature;
    };
    const Caller = caller.Caller(signature, options);
    const T = Signature.Param(function, 0);
    if (Signature.Result(function) != T or Signature.Param(function, 1) != T) {
        @compileError("a reduce takes two values and returns one, all of one type");
    }
    const Migration = migrate.Migration(T, signature, options);

    const calls = struct {
        fn run(op: frames.Op, input: []const u8) void {
            if (op == .migrate) Migration.run(input) else fold(T, op, input, step);
        }

        inline fn step(total: *RunState(T), frame: frames.Frame, context: Context) !void {
            const state = try total.load();
            const next = try values.decode(T, scratch.allocator(), frame.value, .record);
            const so_far = state.value orelse return total.start(frame.value);
            state.value = try Caller.call(function, .{ so_far, next }, context, {});
        }
    };
    return .{
        .info = Migration.describe(.{
            .kind = .reduce,
            .input = values.typeOf(T),
            .output = values.stateTypeOf(T),
            .associative = isAssociative(options),
        }),
        .open = Caller.open,
        .run = calls.run,
    };
}

/// An aggregate whose accumulator is the struct `T`, which starts with its fields' defaults and is
/// kept as JSON. `T` has the public methods `add`, `result` and optionally `merge`. Its options are
/// those of `reduce`.
pub fn aggregate(comptime T: type, comptime options: anytype) Function {
    caller.checkOptions(options, migrate.option_names ++ .{"associative"});
    if (!values.declares(T, "add") or !values.declares(T, "result")) {
        @compileError(@typeName(T) ++ " must be a struct with `pub fn add` and `pub fn result`");
    }
    const merges = @hasDecl(T, "merge");
    const signature = read: {
        var signature: Signature = .{};
        signature.add("`add`", T.add, 2, &.{.named_state});
        if (merges) signature.add("`merge`", T.merge, 2, &.{ .named_state, .other_state });
        signature.add("`result`", T.result, 1, &.{ .named_state, .collector });
        migrate.addHooks(&signature, options);
        break :read signature;
    };
    expectUpdate(T, "add");
    if (merges) expectUpdate(T, "merge");
    const Caller = caller.Caller(signature, options);
    const Value = Signature.Param(T.add, 1);
    const Migration = migrate.Migration(T, signature, options);

    const calls = struct {
        fn run(op: frames.Op, input: []const u8) void {
            switch (op) {
                .migrate => Migration.run(input),
                .result => flat_map.eachRecord(input, result),
                else => fold(T, op, input, step),
            }
        }

        inline fn step(accumulator: *RunState(T), frame: frames.Frame, context: Context) !void {
            const state = try accumulator.load();
            if (state.value == null) state.value = .{};
            if (merges and frame.tag == .merge) {
                var other = try values.decode(T, scratch.allocator(), frame.value, .state);
                const argument = pass(Signature.Param(T.merge, 1), &other);
                return Caller.call(T.merge, .{ &state.value.?, argument }, context, {});
            }
            const value = try values.decode(Value, scratch.allocator(), frame.value, .record);
            return Caller.call(T.add, .{ &state.value.?, value }, context, {});
        }

        inline fn result(frame: frames.Frame) !void {
            var accumulator = try values.decode(T, scratch.allocator(), frame.value, .state);
            const self = pass(Signature.Param(T.result, 0), &accumulator);
            flat_map.emitReturned(try Caller.call(T.result, .{self}, .fromFrame(frame), {}));
        }

        /// An accumulator by value or by pointer, as a method takes it.
        inline fn pass(comptime Param: type, accumulator: *T) Param {
            return if (Param == T) accumulator.* else accumulator;
        }
    };
    return .{
        .info = Migration.describe(.{
            .kind = .aggregate,
            .input = values.typeOf(Value),
            .output = flat_map.outputType("`result`", signature, Signature.Result(T.result)),
            .outputs = signature.outputs,
            .state = values.stateTypeOf(T),
            .associative = isAssociative(options),
            .merge = merges,
        }),
        .open = Caller.open,
        .run = calls.run,
    };
}

fn expectUpdate(comptime T: type, comptime name: []const u8) void {
    Signature.expectVoid("`" ++ name ++ "`", @field(T, name));
    if (Signature.Param(@field(T, name), 0) != *T) {
        @compileError("`" ++ name ++ "` must take a *" ++ @typeName(T) ++ " first");
    }
}

fn isAssociative(comptime options: anytype) bool {
    return @hasField(@TypeOf(options), "associative") and options.associative;
}

/// Answers `.apply` or `.scan`. `step` adds a record to the accumulator, or merges one into it.
inline fn fold(comptime T: type, op: frames.Op, input: []const u8, comptime step: anytype) void {
    var accumulator: RunState(T) = .{};
    var key: ?[]const u8 = null;
    // The input that the accumulator reflects, if the reply does not have it yet.
    var unsent: ?u32 = null;
    var rest: frames.Frames = .{ .rest = input };
    var index: u32 = 0;
    while (rest.next()) |frame| : (index += 1) switch (frame.tag) {
        .state => {
            if (unsent) |last| reply.writeFor(last, .{ .tag = .state, .value = accumulator.save() });
            unsent = null;
            key = frame.key;
            accumulator.start(frame.value);
        },
        .record, .merge => {
            reply.begin(index);
            step(&accumulator, frame, .{ .key = key, .time = frame.time, .attrs = frame.attrs }) catch |err| {
                accumulator.revert();
                // The accumulator before this input is lost, so the host must send a `.scan`.
                if (op == .apply) return reply.deferAll();
                reply.fail(reply.len, err);
                continue;
            };
            if (op == .scan) reply.write(.{ .tag = .state, .value = accumulator.save() }) else unsent = index;
            accumulator.endEvent();
        },
        else => {},
    };
    if (unsent) |last| reply.writeFor(last, .{ .tag = .state, .value = accumulator.save() });
    scratch.reset();
}
