//! What a frame may carry beside its key, timestamp and value.

const std = @import("std");

const host = @import("host.zig");

/// A record's header. Names may repeat.
pub const Header = struct { name: []const u8, value: ?[]const u8 };

/// A window of event time, in epoch milliseconds.
pub const Window = struct {
    start: i64,
    /// The first time that is past the window.
    end: i64,
    /// How often this key's window has fired before.
    firing: u32,
};

pub const Tag = enum(u8) {
    window = 1,
    header = 2,
    null_header = 3,
    previous_key = 5,
    union_input = 6,
    state_name = 7,
    _,
};

pub const Iterator = struct {
    rest: []const u8,

    pub fn next(it: *Iterator) ?struct { tag: Tag, body: []const u8 } {
        const bytes = it.rest;
        if (bytes.len == 0) return null;
        const end = 5 + std.mem.readInt(u32, bytes[1..5], .little);
        it.rest = bytes[end..];
        return .{ .tag = @fromBackingInt(bytes[0]), .body = bytes[5..end] };
    }

    pub fn nextHeader(it: *Iterator) ?Header {
        while (it.next()) |attribute| switch (attribute.tag) {
            .null_header => return .{ .name = attribute.body, .value = null },
            .header => {
                const name_end = 4 + std.mem.readInt(u32, attribute.body[0..4], .little);
                return .{ .name = attribute.body[4..name_end], .value = attribute.body[name_end..] };
            },
            else => {},
        };
        return null;
    }
};

/// The body of the first attribute with this tag.
pub fn find(attrs: []const u8, tag: Tag) ?[]const u8 {
    var it: Iterator = .{ .rest = attrs };
    while (it.next()) |attribute| if (attribute.tag == tag) return attribute.body;
    return null;
}

var encoded: std.Io.Writer.Allocating = .init(host.allocator);

/// The result is valid until the next call.
pub fn encodeHeaders(headers: []const Header) []const u8 {
    encoded.clearRetainingCapacity();
    for (headers) |header| writeHeader(&encoded.writer, header) catch host.outOfMemory();
    return encoded.written();
}

fn writeHeader(writer: *std.Io.Writer, header: Header) !void {
    const tag: Tag = if (header.value == null) .null_header else .header;
    try writer.writeByte(@backingInt(tag));
    if (header.value) |value| try writer.writeInt(u32, @intCast(4 + header.name.len + value.len), .little);
    try writer.writeInt(u32, @intCast(header.name.len), .little);
    try writer.writeAll(header.name);
    try writer.writeAll(header.value orelse "");
}
