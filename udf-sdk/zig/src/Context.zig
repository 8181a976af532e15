//! What is known of a record beside its value.

const std = @import("std");

const attributes = @import("attributes.zig");
const Frame = @import("frame.zig").Frame;

const Context = @This();

key: ?[]const u8 = null,
/// In epoch milliseconds, as all times are.
time: ?i64 = null,
/// In a `process` function, how far event time has come.
watermark: i64 = std.math.minInt(i64),
/// In a `process` function, the time that processing-time timers are measured against.
processing_time: ?i64 = null,
/// Encoded. The methods below read them.
attrs: []const u8 = "",

pub inline fn fromFrame(frame: Frame) Context {
    return .{ .key = frame.key, .time = frame.time, .attrs = frame.attrs };
}

/// The window, in an aggregate's `result` or for a record that a window produced.
pub fn window(context: Context) ?attributes.Window {
    const body = attributes.find(context.attrs, .window) orelse return null;
    return .{
        .start = std.mem.readInt(i64, body[0..8], .little),
        .end = std.mem.readInt(i64, body[8..16], .little),
        .firing = std.mem.readInt(u32, body[16..20], .little),
    };
}

/// The key that the record had before the step's `key_by` replaced it.
pub fn previousKey(context: Context) ?[]const u8 {
    return attributes.find(context.attrs, .previous_key);
}

/// Which entry of the step's `input` list the record came by, counting from 0.
pub fn inputIndex(context: Context) u32 {
    const body = attributes.find(context.attrs, .union_input) orelse return 0;
    return std.mem.readInt(u32, body[0..4], .little);
}

/// The value of the last header with this name, unless there is none or it is null.
pub fn header(context: Context, name: []const u8) ?[]const u8 {
    var value: ?[]const u8 = null;
    var it: attributes.Iterator = .{ .rest = context.attrs };
    while (it.nextHeader()) |next| {
        if (std.mem.eql(u8, next.name, name)) value = next.value;
    }
    return value;
}

/// All headers, in their order. Only the list is allocated.
pub fn headers(context: Context, arena: std.mem.Allocator) ![]attributes.Header {
    var list: std.ArrayList(attributes.Header) = .empty;
    errdefer list.deinit(arena);
    var it: attributes.Iterator = .{ .rest = context.attrs };
    while (it.nextHeader()) |next| try list.append(arena, next);
    return list.toOwnedSlice(arena);
}
