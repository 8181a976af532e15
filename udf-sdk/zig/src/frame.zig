//! The ABI's frames, and reading them.

const std = @import("std");

pub const Op = enum(u32) { open = 0, apply = 1, scan = 2, result = 3, migrate = 4, _ };

/// 1 to 63 are named outputs.
pub const Tag = enum(u8) {
    record = 0,
    watermark = 64,
    clock = 67,
    state = 80,
    merge = 81,
    timer = 82,
    cancel = 83,
    err = 84,
    deferred = 85,
    unsaved = 86,
    config = 96,
    file = 97,
    reply_limit = 98,
    state_version = 99,
    _,
};

pub const flag = struct {
    pub const key: u8 = 1;
    pub const null_value: u8 = 2;
    pub const time: u8 = 4;
    pub const attrs: u8 = 8;
    pub const clear_key: u8 = 16;
    pub const clear_time: u8 = 32;
};

pub const header_len = 12;

pub const Frame = struct {
    tag: Tag,
    key: ?[]const u8 = null,
    time: ?i64 = null,
    value: ?[]const u8 = null,
    attrs: []const u8 = "",
    /// In a reply: inherit no key, or no timestamp, where the frame has none of its own.
    clear_key: bool = false,
    clear_time: bool = false,
};

pub const Frames = struct {
    rest: []const u8,

    pub inline fn next(frames: *Frames) ?Frame {
        // The host wrote these frames, so their lengths are right.
        @setRuntimeSafety(false);
        const bytes = frames.rest;
        if (bytes.len == 0) return null;
        const flags = bytes[1];
        const has_time = flags & flag.time != 0;
        const key_at: usize = if (has_time) header_len + 8 else header_len;
        const value_at = key_at + read(u32, bytes.ptr + 4);
        const value_end = value_at + read(u32, bytes.ptr + 8);
        const has_attrs = flags & flag.attrs != 0;
        const attrs_at = if (has_attrs) value_end + 4 else value_end;
        const end = if (has_attrs) attrs_at + read(u32, bytes.ptr + value_end) else value_end;
        frames.rest = bytes[end..];
        return .{
            .tag = @fromBackingInt(bytes[0]),
            .key = if (flags & flag.key != 0) bytes[key_at..value_at] else null,
            .time = if (has_time) read(i64, bytes.ptr + header_len) else null,
            .value = if (flags & flag.null_value == 0) bytes[value_at..value_end] else null,
            .attrs = bytes[attrs_at..end],
        };
    }

    inline fn read(comptime T: type, at: [*]const u8) T {
        return std.mem.readInt(T, at[0..@sizeOf(T)], .little);
    }
};

/// The value of the first frame in `input` with this tag and key.
pub fn find(input: []const u8, tag: Tag, key: []const u8) ?[]const u8 {
    var frames: Frames = .{ .rest = input };
    while (frames.next()) |frame| {
        if (frame.tag == tag and std.mem.eql(u8, frame.key orelse "", key)) return frame.value;
    }
    return null;
}
