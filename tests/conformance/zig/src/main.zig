//! The functions that every SDK's conformance module has. `basics.test.toml` tests those of this file.

const std = @import("std");
const wasmill = @import("wasmill");

const kinds = @import("kinds.zig");
const states = @import("states.zig");

pub const panic = wasmill.panic;
pub const std_options = wasmill.std_options;

comptime {
    wasmill.exportFunctions(.{
        .echo_text = wasmill.map(echo([]const u8), .{}),
        .echo_i64 = wasmill.map(echo(i64), .{}),
        .echo_f64 = wasmill.map(echo(f64), .{}),
        .echo_bytes = wasmill.map(echo(wasmill.Bytes), .{}),
        .greet = wasmill.flatMap(greet, .{}),
        .stamp = wasmill.flatMap(stamp, .{}),
        .join = wasmill.reduce(join, .{}),

        .echo_json = wasmill.map(echo(std.json.Value), .{}),
        .initial = wasmill.map(kinds.initial, .{}),
        .route = wasmill.flatMap(kinds.route, .{}),
        .forward = wasmill.flatMap(kinds.forward, .{}),
        .strip = wasmill.flatMap(kinds.strip, .{}),
        .is_rare = wasmill.filter(kinds.isRare, .{ .open = kinds.load }),
        .now = wasmill.map(kinds.now, .{}),
        .stats = wasmill.aggregate(kinds.Stats, .{}),
        .alarm = wasmill.process(kinds.alarm, .{
            .on_timer = kinds.ring,
            .state_version = 2,
            .migrates_from = &.{1},
            .migrate = kinds.fromNumber,
        }),

        .store = wasmill.process(states.store, .{ .on_timer = states.flush }),
        .relabel = wasmill.process(states.relabel, .{
            .state_version = 2,
            .migrates_from = &.{1},
            .migrate_named = .{ .labels = states.markAsOld },
        }),
        .visitors = wasmill.aggregate(states.Visitors, .{}),
        .bulky = wasmill.process(states.bulky, .{}),
        .is_new = wasmill.process(states.isNew, .{}),
    });
}

const Allocator = std.mem.Allocator;
const Texts = wasmill.Collector([]const u8);

fn echo(comptime T: type) fn (T) T {
    return struct {
        fn same(value: T) T {
            return value;
        }
    }.same;
}

const Config = struct { greeting: []const u8, times: ?i64 };

/// Emits before it fails, so that the SDK has something to take back.
fn greet(name: []const u8, config: *const Config, arena: Allocator, out: Texts) !void {
    std.log.info("greeting {s}", .{name});
    const text = try arena.print("{s} {s}", .{ config.greeting, name });
    var times = config.times orelse 1;
    while (times > 0) : (times -= 1) out.emit(text);
    switch (std.meta.stringToEnum(enum { bad, crash, spin, flood }, name) orelse return) {
        .bad => return wasmill.fail("asked to fail", .{}),
        .crash => @panic("asked to crash"),
        .spin => while (true) {},
        .flood => while (true) out.emit(&@as([1024]u8, @splat('x'))),
    }
}

/// Emits `KEY@TIME` under the value as its key, a millisecond later.
fn stamp(value: []const u8, context: wasmill.Context, arena: Allocator, out: Texts) !void {
    const time = context.time orelse 0;
    const text = try arena.print("{s}@{d}", .{ context.key orelse "", time });
    out.emitWith(.{ .key = value, .time = time + 1 }, text);
}

fn join(joined: []const u8, next: []const u8, arena: Allocator) ![]const u8 {
    if (std.mem.eql(u8, next, "bad")) return wasmill.fail("asked to fail", .{});
    return arena.print("{s},{s}", .{ joined, next });
}
