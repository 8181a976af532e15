//! The reply in the making. An instance has one thread and one call at a time, so it is global.

const std = @import("std");

const failure = @import("failure.zig");
const frames = @import("frame.zig");
const host = @import("host.zig");

/// The index of the input frame in hand. After a trap it spares the host a search.
pub var cursor: u32 = 0;
/// The most bytes that a reply may hold.
pub var limit: usize = std.math.maxInt(i32);
/// How many bytes are written.
pub var len: usize = 0;
/// Never longer than `limit`, so that one check for room covers both.
var buffer: []u8 = &.{};

pub fn written() []const u8 {
    return buffer[0..len];
}

/// Turns to input frame `index`. The write is volatile because the host reads it after a trap.
pub inline fn begin(index: u32) void {
    @as(*volatile u32, &cursor).* = index;
}

/// Answers the input frame in hand with `frame`.
pub inline fn write(frame: frames.Frame) void {
    writeFor(cursor, frame);
}

/// Answers input frame `input` with `frame`.
pub inline fn writeFor(input: u32, frame: frames.Frame) void {
    // Every store below is within `size`.
    @setRuntimeSafety(false);
    const key = frame.key orelse "";
    const value = frame.value orelse "";
    const key_at: usize = if (frame.time == null) frames.header_len else frames.header_len + 8;
    const attrs_size: u64 = if (frame.attrs.len == 0) 0 else 4 + frame.attrs.len;
    const size = attrs_size + key_at + key.len + value.len;
    if (size > buffer.len - len) grow(size);
    const to = buffer.ptr + len;
    len += @intCast(size);

    var flags: u32 = 0;
    if (frame.key != null) flags |= frames.flag.key;
    if (frame.key == null and frame.clear_key) flags |= frames.flag.clear_key;
    if (frame.value == null) flags |= frames.flag.null_value;
    if (frame.time != null) flags |= frames.flag.time;
    if (frame.time == null and frame.clear_time) flags |= frames.flag.clear_time;
    if (frame.attrs.len > 0) flags |= frames.flag.attrs;
    std.mem.writeInt(u32, to[0..4], @backingInt(frame.tag) | flags << 8 | input << 16, .little);
    std.mem.writeInt(u32, to[4..8], @intCast(key.len), .little);
    std.mem.writeInt(u32, to[8..12], @intCast(value.len), .little);
    if (frame.time) |time| std.mem.writeInt(i64, to[12..20], time, .little);
    copy(to + key_at, key);
    copy(to + key_at + key.len, value);
    if (frame.attrs.len > 0) {
        const attrs = to + key_at + key.len + value.len;
        std.mem.writeInt(u32, attrs[0..4], @intCast(frame.attrs.len), .little);
        @memcpy(attrs + 4, frame.attrs);
    }
}

/// Fails the input frame in hand, and takes back its answers, which begin at offset `start`.
pub fn fail(start: usize, err: anyerror) void {
    @branchHint(.cold);
    len = start;
    write(.{ .tag = .err, .value = failure.reason(err) });
}

/// Takes back every answer, and asks the host for the same inputs as a `.scan`.
pub fn deferAll() void {
    @branchHint(.cold);
    len = 0;
    write(.{ .tag = .deferred, .value = "" });
}

noinline fn grow(more: u64) void {
    @branchHint(.cold);
    if (more > limit - len) {
        const format = "the record's output passed the `max_output` limit of {d}{s}";
        if (limit % (1 << 20) == 0) host.trap(format, .{ limit >> 20, "MiB" });
        host.trap(format, .{ limit, " bytes" });
    }
    // The allocator rounds a size and a word of its own up to a power of two: stay just under one.
    const slack = 64;
    const power = std.math.ceilPowerOfTwoAssert(u64, @max(len + more + slack, 4096));
    const size: usize = if (power < limit) @intCast(power - slack) else limit;
    buffer = host.allocator.realloc(buffer, size) catch host.outOfMemory();
}

/// A `memory.copy` is a call out of the guest, which costs more than the rest of emitting a short
/// string. So those are moved in a few blocks that may overlap.
inline fn copy(to: [*]u8, from: []const u8) void {
    @setRuntimeSafety(false);
    switch (from.len) {
        0 => {},
        1...3 => blocks(u8, to, from.ptr, .{ 0, from.len / 2, from.len - 1 }),
        4...16 => {
            const inset = from.len / 8 * 4;
            blocks(u32, to, from.ptr, .{ 0, inset, from.len - 4 - inset, from.len - 4 });
        },
        17...32 => blocks(u64, to, from.ptr, .{ 0, 8, from.len - 16, from.len - 8 }),
        else => @memcpy(to, from),
    }
}

inline fn blocks(comptime T: type, to: [*]u8, from: [*]const u8, offsets: anytype) void {
    inline for (offsets) |at| {
        const block: *align(1) const T = @ptrCast(from + at);
        @as(*align(1) T, @ptrCast(to + at)).* = block.*;
    }
}
