//! Whole calls, with the reply shown as `INPUT:TAG KEY@TIME=VALUE;` for each frame.

const std = @import("std");
const Allocator = std.mem.Allocator;

const frames = @import("src/frame.zig");
const wasmill = @import("wasmill.zig");

test {
    _ = @import("json_test.zig");
}

const module = @import("src/exports.zig").Module(.{
    .route = wasmill.flatMap(route, .{}),
    .is_stop = wasmill.map(isStop, .{ .open = load }),
    .sum = wasmill.reduce(sum, .{ .associative = true }),
    .edit = wasmill.reduce(edit, .{}),
    .gather = wasmill.reduce(gather, .{}),
});
const Name = enum { route, is_stop, sum, edit, gather };

fn route(
    value: ?[]const u8,
    keys: wasmill.NamedCollector("keys", wasmill.Bytes),
    context: wasmill.Context,
    out: wasmill.Collector(?[]const u8),
) !void {
    out.emitWith(.{ .time = context.time }, value);
    if (context.key) |key| keys.emitKeyed(value orelse "", .{ .data = key });
    if (std.mem.eql(u8, value orelse "", "bad")) return error.Bad;
}

fn load(files: wasmill.Files, config: struct { file: []const u8 }) ![]const u8 {
    return files.read(config.file);
}

fn isStop(word: []const u8, stop: *const []const u8) wasmill.Json(bool) {
    return .{ .value = std.mem.eql(u8, word, stop.*) };
}

fn sum(total: i64, next: i64) !i64 {
    return std.math.add(i64, total, next);
}

/// Appends `next`, except that "-" drops the first byte in place.
fn edit(total: []const u8, next: []const u8, arena: Allocator) ![]const u8 {
    return if (next[0] == '-') total[1..] else std.mem.concat(arena, u8, &.{ total, next });
}

/// Changes the total in place before it may fail.
fn gather(total: wasmill.Json([]i32), next: wasmill.Json([]i32)) !wasmill.Json([]i32) {
    total.value[0] += next.value[0];
    return if (next.value[0] < 0) wasmill.fail("{d} is negative", .{next.value[0]}) else total;
}

fn expectReply(name: Name, op: frames.Op, input: []const frames.Frame, wanted: []const u8) !void {
    var bytes: [4096]u8 = undefined;
    var call: std.Io.Writer = .fixed(&bytes);
    for (input, 0..) |frame, i| {
        const attrs = if (i % 2 == 0) "" else "\x06\x00\x00\x00\x05\x01\x00\x00\x00k";
        var flags: u8 = 0;
        for ([_]bool{ attrs.len > 0, frame.time != null, frame.value == null, frame.key != null }) |bit| {
            flags = flags << 1 | @intFromBool(bit);
        }
        const pieces = [_][]const u8{ frame.key orelse "", frame.value orelse "", attrs };
        try call.writeAll(&.{ @backingInt(frame.tag), flags, 0, 0 });
        for (pieces[0..2]) |piece| try call.writeInt(u32, @intCast(piece.len), .little);
        if (frame.time) |time| try call.writeInt(i64, time, .little);
        for (pieces) |piece| try call.writeAll(piece);
    }

    var text: [4096]u8 = undefined;
    var shown: std.Io.Writer = .fixed(&text);
    var reply: frames.Frames = .{ .rest = module.call(@backingInt(name), op, call.buffered()) };
    while (reply.rest.len > 0) {
        const index = std.mem.readInt(u16, reply.rest[2..4], .little);
        const frame = reply.next().?;
        try shown.print("{d}:{d} {s}", .{ index, @backingInt(frame.tag), frame.key orelse "" });
        if (frame.time) |time| try shown.print("@{d}", .{time});
        try shown.print("={s};", .{frame.value orelse "null"});
    }
    @memset(&bytes, 0);
    try std.testing.expectEqualStrings(wanted, shown.buffered());
}

fn record(value: ?[]const u8) frames.Frame {
    return .{ .tag = .record, .value = value };
}

fn state(value: ?[]const u8) frames.Frame {
    return .{ .tag = .state, .key = "k", .value = value };
}

inline fn int(comptime number: i64) []const u8 {
    return comptime &std.mem.toBytes(number);
}

test "the manifest follows the signatures" {
    try std.testing.expect(try std.json.validate(std.testing.allocator, module.manifest));
    try std.testing.expectStringStartsWith(module.manifest, "{\"abi\":1,\"functions\":[" ++
        \\{"name":"route","kind":"flat_map","input":"text","output":"text",
    ++
        \\"outputs":[{"name":"keys","type":"bytes"}],"associative":false},
    ++
        \\{"name":"is_stop","kind":"flat_map","input":"text","output":"json","outputs":[],"associative":false},
    ++
        \\{"name":"sum","kind":"reduce","input":"i64","output":"i64","outputs":[],"associative":true}
    );
}

test "a failed record takes back its output" {
    try expectReply(.route, .apply, &.{
        .{ .tag = .record, .key = "k", .time = std.math.minInt(i64), .value = "a" },
        .{ .tag = @fromBackingInt(64), .time = 5, .value = "" },
        .{ .tag = .record, .key = "k", .value = "bad" },
        record(null),
    }, "0:0 @-9223372036854775808=a;0:1 a=k;2:84 =Bad;3:0 =null;");
}

test "strings of every length are copied" {
    var prng: std.Random.DefaultPrng = .init(1);
    var noise: [100]u8 = undefined;
    for (0..noise.len) |len| {
        const text = noise[0..len];
        prng.fill(text);
        const wanted = try std.testing.allocator.print("0:0 ={s};0:1 {s}={s};", .{ text, text, text });
        defer std.testing.allocator.free(wanted);
        try expectReply(.route, .apply, &.{.{ .tag = .record, .key = text, .value = text }}, wanted);
    }
}

test "open reads the config and files, and keeps them past its call" {
    const config: frames.Frame = .{ .tag = .config, .value = "{\"file\":\"stop\"}" };
    try expectReply(.is_stop, .open, &.{config}, "0:84 =the module has no file `stop`; add it to `files`;");
    try expectReply(.is_stop, .open, &.{ config, .{ .tag = .file, .key = "stop", .value = "of" } }, "");
    const wanted = "0:0 =true;1:0 =false;2:84 =the value is null; take an optional to accept that;";
    try expectReply(.is_stop, .apply, &.{ record("of"), record("if"), record(null) }, wanted);
}

test "apply answers each failure, and the last success before it and in each run" {
    const max = std.math.maxInt(i64);
    try expectReply(.sum, .apply, &.{
        state(null),     record(int(max - 1)), record(int(1)), record(int(1)),
        record(int(-2)), state(int(3)),        record(int(4)),
    }, "2:80 =" ++ int(max) ++ ";3:84 =Overflow;4:80 =" ++ int(max - 2) ++ ";6:80 =" ++ int(7) ++ ";");
}

test "scan answers every input, also where the total is part of the one before" {
    const merge: frames.Frame = .{ .tag = .merge, .value = "c" };
    const input = [_]frames.Frame{ state("ab"), merge, record("-"), record("-"), record("d") };
    try expectReply(.edit, .scan, &input, "1:80 =abc;2:80 =bc;3:80 =c;4:80 =cd;");
}

test "a failed step cannot change the total" {
    const input = [_]frames.Frame{ state(null), record("{"), record("[1]"), record("[-5]"), record("[2]") };
    const wanted = "1:84 =the value must be an array;2:80 =[1];3:84 =-5 is negative;4:80 =[3];";
    try expectReply(.gather, .apply, &input, wanted);
}
