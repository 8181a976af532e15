//! Makes whole calls, and shows the reply as `INPUT:TAG KEY@TIME=VALUE[ATTRS];` for each frame.

const std = @import("std");
const gpa = std.testing.allocator;

const exports = @import("src/exports.zig");
const frames = @import("src/frame.zig");
pub const Frame = frames.Frame;
const scratch = @import("src/scratch.zig");

pub fn expectReply(comptime function: exports.Function, op: frames.Op, input: []const Frame, wanted: []const u8) !void {
    var call: std.Io.Writer.Allocating = .init(gpa);
    defer call.deinit();
    for (input) |frame| try encode(&call.writer, frame);

    var shown: std.Io.Writer.Allocating = .init(gpa);
    defer shown.deinit();
    try show(&shown.writer, exports.Module(.{ .it = function }).call(0, op, call.written()));
    try std.testing.expectEqualStrings(wanted, shown.written());
}

fn encode(call: *std.Io.Writer, frame: Frame) !void {
    var flags: u8 = 0;
    for ([_]bool{ frame.attrs.len > 0, frame.time != null, frame.value == null, frame.key != null }) |bit| {
        flags = flags << 1 | @intFromBool(bit);
    }
    const pieces = [_][]const u8{ frame.key orelse "", frame.value orelse "" };
    try call.writeAll(&.{ @backingInt(frame.tag), flags, 0, 0 });
    for (pieces) |piece| try call.writeInt(u32, @intCast(piece.len), .little);
    if (frame.time) |time| try call.writeInt(i64, time, .little);
    for (pieces) |piece| try call.writeAll(piece);
    if (frame.attrs.len > 0) try call.writeInt(u32, @intCast(frame.attrs.len), .little);
    try call.writeAll(frame.attrs);
}

fn show(shown: *std.Io.Writer, bytes: []const u8) !void {
    var reply: frames.Frames = .{ .rest = bytes };
    while (reply.rest.len > 0) {
        const index = std.mem.readInt(u16, reply.rest[2..4], .little);
        const frame = reply.next().?;
        if (@backingInt(frame.tag) < 64) {
            try shown.print("{d}:{d} ", .{ index, @backingInt(frame.tag) });
        } else {
            try shown.print("{d}:{t} ", .{ index, frame.tag });
        }
        try shown.writeAll(frame.key orelse "");
        if (frame.time) |time| try shown.print("@{d}", .{time});
        try shown.print("={s}", .{frame.value orelse "null"});
        if (frame.attrs.len > 0) try shown.print("[{s}]", .{frame.attrs});
        try shown.writeByte(';');
    }
}

pub fn record(value: ?[]const u8) Frame {
    return .{ .tag = .record, .value = value };
}

pub fn state(value: ?[]const u8) Frame {
    return .{ .tag = .state, .key = "k", .value = value };
}

pub inline fn int(comptime number: i64) []const u8 {
    return comptime &std.mem.toBytes(number);
}

pub inline fn attribute(comptime tag: u8, comptime body: []const u8) []const u8 {
    return comptime &[_]u8{tag} ++ std.mem.toBytes(@as(u32, body.len)) ++ body;
}

/// Leaves 16 KiB of garbage, and fails if that of earlier records has piled up.
pub fn litter(arena: std.mem.Allocator) !void {
    @memset(try arena.alloc(u8, 16 << 10), 0xff);
    if (scratch.capacity() > 8 << 20) return error.Leak;
}
