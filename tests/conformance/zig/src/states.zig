//! The functions of an SDK with named states. `states.test.toml` tests them.

const std = @import("std");
const Allocator = std.mem.Allocator;

const wasmill = @import("wasmill");

const Texts = wasmill.Collector([]const u8);
const Items = wasmill.ListState("items", i64);

/// What `iterator` gives, with spaces between. An entry shows as `KEY=VALUE`.
fn joined(arena: Allocator, iterator: anytype) ![]const u8 {
    var it = iterator;
    var words: std.ArrayList([]const u8) = .empty;
    while (try it.next()) |item| try words.append(arena, try show(arena, item));
    return std.mem.join(arena, " ", words.items);
}

fn show(arena: Allocator, value: anytype) ![]const u8 {
    return switch (@typeInfo(@TypeOf(value))) {
        .pointer => value,
        .optional => show(arena, value orelse return "none"),
        .@"struct" => arena.print("{s}={s}", .{ try show(arena, value.key), try show(arena, value.value) }),
        else => arena.print("{}", .{value}),
    };
}

const Words = struct {
    rest: std.mem.SplitIterator(u8, .scalar),

    fn text(words: *Words) ![]const u8 {
        return words.rest.next() orelse error.MissingArgument;
    }

    fn int(words: *Words, comptime T: type) !T {
        return std.fmt.parseInt(T, try words.text(), 10);
    }
};

const Verb = enum {
    set,
    unset,
    get,
    push,
    fill,
    len,
    range,
    trim,
    sum,
    clear,
    put,
    at,
    del,
    size,
    entries,
    rank,
    ranks,
    flush,
    spoil,
    crash,
};

/// Carries out a command on its states. `spoil` and `crash` write first, and then fail.
pub fn store(
    command: []const u8,
    arena: Allocator,
    last: wasmill.ValueState("last", []const u8),
    items: Items,
    index: wasmill.MapState("index", []const u8, i64),
    ranks: wasmill.MapState("ranks", i64, []const u8),
    timers: wasmill.Timers,
    out: Texts,
) !void {
    var words: Words = .{ .rest = std.mem.splitScalar(u8, command, ' ') };
    const verb = std.meta.stringToEnum(Verb, try words.text()) orelse return error.NoSuchCommand;
    switch (verb) {
        .set => last.set(try words.text()),
        .unset => last.clear(),
        .get => out.emit(try show(arena, try last.get())),
        .push => items.append(try words.int(i64)),
        .fill => for (0..try words.int(usize)) |item| items.append(@intCast(item)),
        .len => out.emit(try show(arena, items.len())),
        .range => out.emit(try joined(arena, items.range(try words.int(usize), try words.int(usize)))),
        .trim => items.trim(try words.int(usize), try words.int(usize)),
        .sum => {
            var sum: i64 = 0;
            var it = items.iterator();
            while (try it.next()) |item| sum += item;
            out.emit(try show(arena, sum));
        },
        .clear => items.clear(),
        .put => index.put(try words.text(), try words.int(i64)),
        .at => out.emit(try show(arena, try index.get(try words.text()))),
        .del => out.emit(try show(arena, index.remove(try words.text()))),
        .size => out.emit(try show(arena, index.count())),
        .entries => out.emit(try joined(arena, index.iterator())),
        .rank => ranks.put(try words.int(i64), try words.text()),
        .ranks => out.emit(try joined(arena, ranks.iteratorFrom(try words.int(i64)))),
        .flush => timers.set(.event, try words.int(i64), ""),
        .spoil, .crash => {
            last.set("spoilt");
            items.append(-1);
            index.put("spoilt", -1);
            if (verb == .crash) @panic("asked to crash");
            return wasmill.fail("asked to fail", .{});
        },
    }
}

pub fn flush(_: wasmill.Timer, arena: Allocator, items: Items, out: Texts) !void {
    out.emit(try joined(arena, items.iterator()));
    items.clear();
}

pub fn relabel(
    label: []const u8,
    arena: Allocator,
    labels: wasmill.ListState("labels", []const u8),
    kept: wasmill.ValueState("kept", i64),
    out: Texts,
) !void {
    labels.append(label);
    out.emit(try arena.print("{s} {s}", .{ try show(arena, try kept.get()), try joined(arena, labels.iterator()) }));
}

pub fn markAsOld(old: wasmill.OldState, arena: Allocator) ![]const u8 {
    return arena.print("v1:{s}", .{try old.read([]const u8)});
}

pub const Visitors = struct {
    visits: i64 = 0,

    const Seen = wasmill.MapState("seen", []const u8, i64);

    pub fn add(visitors: *Visitors, name: []const u8, seen: Seen) !void {
        visitors.visits += 1;
        seen.put(name, (try seen.get(name) orelse 0) + 1);
        if (std.mem.eql(u8, name, "fail")) return wasmill.fail("asked to fail", .{});
    }

    pub fn merge(visitors: *Visitors, other: Visitors, seen: Seen, other_seen: Seen.Other) !void {
        visitors.visits += other.visits;
        var it = other_seen.iterator();
        while (try it.nextBorrowed()) |entry| seen.put(entry.key, (try seen.get(entry.key) orelse 0) + entry.value);
    }

    pub fn result(visitors: Visitors, arena: Allocator, seen: Seen, out: Texts) !void {
        out.emit(try arena.print("{d} {s}", .{ visitors.visits, try joined(arena, seen.iterator()) }));
    }
};

/// Appends so many numbers to its plain state. For a negative count it appends one, and then fails.
pub fn bulky(
    text: []const u8,
    arena: Allocator,
    state: *wasmill.State(std.ArrayList(i64)),
    out: wasmill.Collector(i64),
) !void {
    const count = try std.fmt.parseInt(i64, text, 10);
    const numbers = state.getOrInit(.empty);
    if (count < 0) {
        try numbers.append(arena, count);
        return wasmill.fail("asked to fail", .{});
    }
    for (0..@intCast(count)) |number| try numbers.append(arena, @intCast(number));
    out.emit(@intCast(numbers.items.len));
}

pub fn isNew(_: []const u8, state: *wasmill.State(i64), out: wasmill.Collector(i64)) void {
    out.emit(@intFromBool(state.get() == null));
    state.set(1);
}
