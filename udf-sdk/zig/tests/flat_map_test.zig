const std = @import("std");
const Allocator = std.mem.Allocator;

const harness = @import("harness.zig");
const expectReply = harness.expectReply;
const record = harness.record;
const wasmill = @import("wasmill.zig");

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

test "the manifest follows the signatures" {
    const module = @import("src/exports.zig").Module(.{ .route = wasmill.flatMap(route, .{}) });
    const manifest = try module.describe(std.testing.allocator);
    defer std.testing.allocator.free(manifest);
    try std.testing.expectStringStartsWith(manifest,
        \\{"abi":1,"functions":[{"name":"route","kind":"flat_map","input":"text","inputs":[],"output":"text","outputs":[{"name":"keys","type":"bytes"}],
    );
}

test "a failed record takes back its output" {
    try expectReply(wasmill.flatMap(route, .{}), .apply, &.{
        .{ .tag = .record, .key = "k", .time = std.math.minInt(i64), .value = "a", .attrs = harness.attribute(200, "?") },
        .{ .tag = .watermark, .time = 5, .value = "" },
        .{ .tag = .record, .key = "k", .value = "bad" },
        record(null),
    }, "0:0 @-9223372036854775808=a;0:1 a=k;2:err =Bad;3:0 =null;");
}

test "strings of every length are copied" {
    var prng: std.Random.DefaultPrng = .init(1);
    var noise: [100]u8 = undefined;
    for (0..noise.len) |len| {
        const text = noise[0..len];
        prng.fill(text);
        const wanted = try std.testing.allocator.print("0:0 ={s};0:1 {s}={s};", .{ text, text, text });
        defer std.testing.allocator.free(wanted);
        try expectReply(wasmill.flatMap(route, .{}), .apply, &.{.{ .tag = .record, .key = text, .value = text }}, wanted);
    }
}

fn load(files: wasmill.Files, config: struct { file: []const u8 }) ![]const u8 {
    return files.read(config.file);
}

fn isStop(word: []const u8, stop: *const []const u8) wasmill.Json(bool) {
    return .{ .value = std.mem.eql(u8, word, stop.*) };
}

test "open reads the config and files, and keeps them past its call" {
    const is_stop = comptime wasmill.map(isStop, .{ .open = load });
    const config: harness.Frame = .{ .tag = .config, .value = "{\"file\":\"stop\"}" };
    try expectReply(is_stop, .open, &.{config}, "0:err =the module has no file `stop`; add it to `files`;");
    try expectReply(is_stop, .open, &.{ config, .{ .tag = .file, .key = "stop", .value = "of" } }, "");
    const wanted = "0:0 =true;1:0 =false;2:err =the value is null; take an optional to accept that;";
    try expectReply(is_stop, .apply, &.{ record("of"), record("if"), record(null) }, wanted);
}

fn isLarge(payment: ?struct { cents: i64 }, arena: Allocator) !bool {
    try harness.litter(arena);
    return (payment orelse return false).cents > 9;
}

test "a filter passes a record whole" {
    const header = harness.attribute(3, "h");
    try expectReply(wasmill.filter(isLarge, .{}), .apply, &.{
        .{ .tag = .record, .value = "{\"cents\": 10, \"more\": 1}", .attrs = header },
        record("{\"cents\":9}"),
        record("null"),
        record(null),
    }, "0:0 ={\"cents\": 10, \"more\": 1}[" ++ header ++ "];");
}

test "the arena is reset after each record" {
    const input: [1000]harness.Frame = @splat(record(null));
    try expectReply(wasmill.filter(isLarge, .{}), .apply, &input, "");
}

test "a context reads its attributes" {
    const context: wasmill.Context = .{ .attrs = harness.attribute(2, "\x01\x00\x00\x00a1") ++
        harness.attribute(5, "old") ++ harness.attribute(2, "\x01\x00\x00\x00a2") ++ harness.attribute(3, "b") };
    try std.testing.expectEqualStrings("old", context.previousKey().?);
    try std.testing.expectEqualStrings("2", context.header("a").?);
    try std.testing.expectEqual(null, context.header("b"));
    try std.testing.expectEqual(null, context.window());
}
