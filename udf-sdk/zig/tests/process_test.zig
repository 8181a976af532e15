const std = @import("std");
const Allocator = std.mem.Allocator;

const harness = @import("harness.zig");
const expectReply = harness.expectReply;
const record = harness.record;
const state = harness.state;
const wasmill = @import("wasmill.zig");

const Texts = wasmill.Collector([]const u8);

/// Sets the state to a word from a buffer that it then overwrites, or carries out a command.
fn remember(word: []const u8, arena: Allocator, last: *wasmill.State([]const u8), out: Texts) !void {
    try harness.litter(arena);
    if (std.mem.eql(u8, word, "keep")) return;
    if (std.mem.eql(u8, word, "take")) return out.emit(last.take() orelse "none");
    var buffer: [300]u8 = undefined;
    last.set(std.ascii.lowerString(&buffer, word));
    std.crypto.secureZero(u8, &buffer);
    if (std.mem.eql(u8, word, "bad")) return error.Bad;
}

const remembering = wasmill.process(remember, .{});
const allow_unsaved: harness.Frame = .{ .tag = .clock, .time = 0, .value = "\x01" };
const large: []const u8 = &@as([256]u8, @splat('x'));

test "only a write gives the state, and an error undoes it" {
    const input = [_]harness.Frame{ allow_unsaved, state("a"), record("keep"), record("B"), record("bad"), record("take"), record("take") };
    try expectReply(remembering, .apply, &input, "3:state =b;4:err =Bad;5:0 =b;5:state =null;6:0 =none;");
}

test "a large state is given once, if the host allows it" {
    const run = [_]harness.Frame{ state(large), record("a"), record("keep"), record("keep") };
    try expectReply(remembering, .apply, &(.{allow_unsaved} ++ run), "2:unsaved =;3:unsaved =;4:state =a;");
    try expectReply(remembering, .apply, &run, "1:state =a;");
}

test "a timer or a new run gets a saved state" {
    const timer: harness.Frame = .{ .tag = .timer, .time = 1, .value = "\x00" };
    const input = [_]harness.Frame{ allow_unsaved, state(large), record(large), timer, record("b"), state(large), record("c") };
    try expectReply(remembering, .apply, &input, "2:state =" ++ large ++ ";4:state =b;6:state =c;");
}

test "an error after an unsaved state ends the run" {
    const input = [_]harness.Frame{ allow_unsaved, state(large), record("a"), record("bad"), record("b"), state(null), record("c") };
    try expectReply(remembering, .apply, &input, "2:unsaved =;3:err =Bad;6:state =c;");
}

test "a state outlasts a long run, and garbage does not pile up" {
    const keeps: [2000]harness.Frame = @splat(record("keep"));
    const input = .{ state(null), record("A") } ++ keeps ++ .{record("take")};
    try expectReply(remembering, .apply, &input, "1:state =a;2002:0 =a;2002:state =null;");
}

const Reading = wasmill.Inputs(union(enum) { name: []const u8, sample: struct { celsius: f32 } });

fn describe(reading: Reading, arena: Allocator, out: Texts) !void {
    out.emit(switch (reading.value) {
        .name => |name| name,
        .sample => |sample| try arena.print("{d}C", .{sample.celsius}),
    });
}

fn fromInput(comptime index: u8, value: []const u8) harness.Frame {
    return .{ .tag = .record, .value = value, .attrs = harness.attribute(6, &.{ index, 0, 0, 0 }) };
}

test "each input has its own type" {
    const function = comptime wasmill.process(describe, .{});
    try std.testing.expectEqual(.text, function.info.input);
    try std.testing.expectEqualSlices(@TypeOf(function.info.input), &.{ .text, .json }, function.info.inputs);
    const input = [_]harness.Frame{ state(null), record("attic"), fromInput(1, "{\"celsius\":1.5}"), fromInput(2, "") };
    try expectReply(function, .apply, &input, "1:0 =attic;2:0 =1.5C;3:err =the step has more inputs than the function's 2;");
}
