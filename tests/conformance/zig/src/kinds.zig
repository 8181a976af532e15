//! The further functions of an SDK with every kind and hook. `kinds.test.toml` tests them.

const std = @import("std");
const Allocator = std.mem.Allocator;

const wasmill = @import("wasmill");

const Texts = wasmill.Collector([]const u8);

pub fn initial(word: []const u8) ![]const u8 {
    return if (word.len == 0) word else word[0..try std.unicode.utf8ByteSequenceLength(word[0])];
}

pub fn route(
    number: i64,
    arena: Allocator,
    out: wasmill.Collector(i64),
    negative: wasmill.NamedCollector("negative", []const u8),
) !void {
    if (number < 0) negative.emit(try arena.print("{d}", .{number})) else out.emit(number);
}

pub fn forward(
    value: ?wasmill.Bytes,
    context: wasmill.Context,
    arena: Allocator,
    out: wasmill.Collector(?wasmill.Bytes),
) !void {
    out.emitWith(.{ .headers = try context.headers(arena) }, value);
}

pub fn strip(value: []const u8, out: Texts) void {
    out.emitWith(.{ .clear_key = true, .clear_time = true }, value);
}

const Words = std.StringHashMapUnmanaged(void);

pub fn load(files: wasmill.Files, gpa: Allocator) !Words {
    var stop: Words = .empty;
    var lines = std.mem.tokenizeScalar(u8, try files.read("stop"), '\n');
    while (lines.next()) |line| try stop.put(gpa, line, {});
    return stop;
}

pub fn isRare(word: []const u8, stop: *const Words) bool {
    return !stop.contains(word);
}

/// The language's own clock, in epoch milliseconds.
pub fn now(_: []const u8, io: std.Io) i64 {
    return std.Io.Clock.real.now(io).toMilliseconds();
}

pub const Stats = struct {
    sum: i64 = 0,
    count: i64 = 0,

    const Summary = struct { key: []const u8, sum: i64, count: i64, window: ?[3]i64 };

    /// Changes the accumulator before it fails, so that the SDK has something to take back.
    pub fn add(stats: *Stats, value: i64) !void {
        stats.merge(.{ .sum = value, .count = 1 });
        if (value < 0) return wasmill.fail("asked to fail", .{});
    }

    pub fn merge(stats: *Stats, other: Stats) void {
        stats.sum += other.sum;
        stats.count += other.count;
    }

    pub fn result(stats: Stats, context: wasmill.Context) Summary {
        return .{
            .key = context.key orelse "",
            .sum = stats.sum,
            .count = stats.count,
            .window = if (context.window()) |window| .{ window.start, window.end, window.firing } else null,
        };
    }
};

const Seen = struct { count: i64 = 0 };

/// Counts a key's records, and takes orders: `event TIME`, `processing TIME`, `cancel TIME`,
/// `clear`, `watermark`, and `bad`, which fails after a change of each sort.
pub fn alarm(
    order: []const u8,
    context: wasmill.Context,
    arena: Allocator,
    state: *wasmill.State(Seen),
    timers: wasmill.Timers,
    out: Texts,
) !void {
    const seen = state.getOrInit(.{});
    seen.count += 1;
    out.emit(try arena.print("{s} {d}", .{ context.key.?, seen.count }));

    const Verb = enum { event, processing, cancel, clear, watermark, bad };
    const verb, const time = std.mem.cutScalar(u8, order, ' ') orelse .{ order, "" };
    switch (std.meta.stringToEnum(Verb, verb) orelse return) {
        .event => timers.set(.event, try std.fmt.parseInt(i64, time, 10), "wake"),
        .processing => timers.set(.processing, try std.fmt.parseInt(i64, time, 10), "wake"),
        .cancel => timers.cancel(.event, try std.fmt.parseInt(i64, time, 10), "wake"),
        .clear => state.clear(),
        .watermark => out.emit(try arena.print("{d}", .{context.watermark})),
        .bad => {
            timers.set(.event, 1, "never");
            return wasmill.fail("asked to fail", .{});
        },
    }
}

pub fn ring(timer: wasmill.Timer, arena: Allocator, state: *wasmill.State(Seen), out: Texts) !void {
    const seen: Seen = state.get() orelse .{};
    out.emit(try arena.print("{s} {t} {d} {d}", .{ timer.tag, timer.clock, timer.time, seen.count }));
}

/// State version 1 was an i64.
pub fn fromNumber(old: wasmill.OldState) !Seen {
    return .{ .count = try old.read(i64) };
}
