const std = @import("std");
const Allocator = std.mem.Allocator;

const harness = @import("harness.zig");
const expectReply = harness.expectReply;
const int = harness.int;
const record = harness.record;
const state = harness.state;
const wasmill = @import("wasmill.zig");

fn sum(total: i64, next: i64) !i64 {
    return std.math.add(i64, total, next);
}

test "apply answers the last input of each run" {
    const input = [_]harness.Frame{ state(null), record(int(1)), record(int(2)), state(int(3)), record(int(4)) };
    try expectReply(wasmill.reduce(sum, .{}), .apply, &input, "2:state =" ++ int(3) ++ ";4:state =" ++ int(7) ++ ";");
}

test "an error defers an apply, and a scan goes on from before it" {
    const max = std.math.maxInt(i64);
    const input = [_]harness.Frame{ state(null), record(int(1)), state(int(max)), record(int(1)), record(int(-2)) };
    try expectReply(wasmill.reduce(sum, .{}), .apply, &input, "3:deferred =;");
    const wanted = "1:state =" ++ int(1) ++ ";3:err =Overflow;4:state =" ++ int(max - 2) ++ ";";
    try expectReply(wasmill.reduce(sum, .{}), .scan, &input, wanted);
}

/// Appends `next`, except that "-" drops the first byte in place.
fn edit(total: []const u8, next: []const u8, arena: Allocator) ![]const u8 {
    return if (next[0] == '-') total[1..] else std.mem.concat(arena, u8, &.{ total, next });
}

test "a total may be part of the one before" {
    const input = [_]harness.Frame{ state("ab"), .{ .tag = .merge, .value = "c" }, record("-"), record("-"), record("d") };
    try expectReply(wasmill.reduce(edit, .{}), .scan, &input, "1:state =abc;2:state =bc;3:state =c;4:state =cd;");
}

/// Changes the total in place before it may fail.
fn gather(total: []i32, next: []i32) ![]i32 {
    total[0] += next[0];
    return if (next[0] < 0) wasmill.fail("{d} is negative", .{next[0]}) else total;
}

test "the first value is taken as it is, and a failed step cannot change the total" {
    const input = [_]harness.Frame{ state(null), record("{"), record("[ 1 ]"), record("[-5]"), record("[2]") };
    const wanted = "1:err =the value must be an array;2:state =[ 1 ];3:err =-5 is negative;4:state =[3];";
    try expectReply(wasmill.reduce(gather, .{}), .scan, &input, wanted);
}

test "a state of another type fails its own run" {
    const input = [_]harness.Frame{ state("{}"), record("[1]"), state("[1]"), record("[1]") };
    try expectReply(wasmill.reduce(gather, .{}), .scan, &input, "1:err =state: the value must be an array;3:state =[2];");
}

/// The first two values in capitals, and the number of all.
const Sample = struct {
    first: std.ArrayList([]const u8) = .empty,
    count: i64 = 0,

    pub fn add(sample: *Sample, value: []const u8, arena: Allocator) !void {
        try harness.litter(arena);
        if (sample.count < 2) try sample.first.append(arena, try std.ascii.allocUpperString(arena, value));
        sample.count += 1;
    }

    pub fn result(sample: *const Sample, arena: Allocator) ![]const u8 {
        return std.mem.join(arena, "+", sample.first.items);
    }
};

test "an accumulator keeps its memory through a long run, and garbage does not pile up" {
    const input = [_]harness.Frame{ state(null), record("a") } ++ @as([2000]harness.Frame, @splat(record("b")));
    try expectReply(wasmill.aggregate(Sample, .{}), .apply, &input, "2001:state ={\"first\":[\"A\",\"B\"],\"count\":2001};");
}

test "a result may be returned" {
    try expectReply(wasmill.aggregate(Sample, .{}), .result, &.{record("{\"first\":[\"A\",\"B\"]}")}, "0:0 =A+B;");
}

fn fromCount(old: wasmill.OldState) !Sample {
    return .{ .count = try old.read(i64) * old.version };
}

test "a migration sees the old version" {
    const sample = comptime wasmill.aggregate(Sample, .{ .state_version = 4, .migrates_from = &.{3}, .migrate = fromCount });
    const input = [_]harness.Frame{ .{ .tag = .state_version, .value = int(3) }, state(int(2)), state("{}") };
    try expectReply(sample, .migrate, &input, "1:state ={\"first\":[],\"count\":6};2:err =the value is not an i64;");
}

test "with no hook, a migration keeps the states that still fit" {
    const sample = comptime wasmill.aggregate(Sample, .{ .state_version = 2, .migrates_from = &.{1} });
    const input = [_]harness.Frame{ state("{\"count\":1}"), state("{\"count\":true}") };
    try expectReply(sample, .migrate, &input, "0:state ={\"count\":1};1:err =the state needs a `migrate` function: " ++
        "state: `count` must be an integer from -9223372036854775808 to 9223372036854775807;");
}
