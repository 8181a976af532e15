//! The timers of a `process` function.

const frames = @import("frame.zig");
const host = @import("host.zig");
const reply = @import("reply.zig");

const max_tag_len = 256;

pub const Clock = enum(u8) { event = 0, processing = 1 };

/// A timer that is due.
pub const Timer = struct {
    clock: Clock,
    /// In epoch milliseconds.
    time: i64,
    tag: []const u8,

    pub fn fromFrame(frame: frames.Frame) Timer {
        const value = frame.value.?;
        return .{ .clock = @fromBackingInt(value[0]), .time = frame.time.?, .tag = value[1..] };
    }
};

/// Sets and cancels the current key's timers.
pub const Timers = struct {
    /// Calls `on_timer` when `clock` reaches `time`. A timer that is set twice fires once.
    pub fn set(_: Timers, clock: Clock, time: i64, tag: []const u8) void {
        write(.timer, clock, time, tag);
    }

    /// Cancels the timer that was set with the same arguments, if there is one.
    pub fn cancel(_: Timers, clock: Clock, time: i64, tag: []const u8) void {
        write(.cancel, clock, time, tag);
    }
};

fn write(action: frames.Tag, clock: Clock, time: i64, tag: []const u8) void {
    if (tag.len > max_tag_len) host.trap("a timer's tag has {d} bytes; the most is {d}", .{ tag.len, max_tag_len });
    var value: [1 + max_tag_len]u8 = undefined;
    value[0] = @backingInt(clock);
    @memcpy(value[1..][0..tag.len], tag);
    reply.write(.{ .tag = action, .time = time, .value = value[0 .. 1 + tag.len] });
}
