const std = @import("std");

const failure = @import("src/failure.zig");
const json = @import("src/json/read.zig");
const stringify = @import("src/json/write.zig").stringify;

const Config = struct {
    name: []const u8,
    count: i64 = 7,
    ratio: f64 = 0.5,
    on: ?bool,
    mode: enum { fast, exact } = .fast,
    rules: []const struct { port: u16 } = &.{},
    pair: [2]i32 = .{ 0, 0 },
};

test "a refusal names the key" {
    var arena: std.heap.ArenaAllocator = .init(std.testing.allocator);
    defer arena.deinit();
    const integer = "`count` must be an integer from -9223372036854775808 to 9223372036854775807";
    for ([_][2][]const u8{
        .{ "{}", "`name` is missing" },
        .{ "{\"name\":[97]}", "`name` must be a string" },
        .{ "{\"nam\":1}", "unknown key `nam`" },
        .{ "{\"on\":true,\"on\":true}", "`on` is given twice" },
        .{ "{\"count\":\"5\"}", integer },
        .{ "{\"count\":5.0}", integer },
        .{ "{\"count\":9223372036854775808}", integer },
        .{ "{\"ratio\":1e999}", "`ratio` must be a number" },
        .{ "{\"on\":1}", "`on` must be true or false" },
        .{ "{\"mode\":\"slow\"}", "`mode` must be one of: \"fast\" \"exact\"" },
        .{ "{\"rules\":[{\"port\":1},{\"port\":-1}]}", "`rules[1].port` must be an integer from 0 to 65535" },
        .{ "{\"pair\":[1]}", "`pair` must be an array of length 2" },
        .{ "[]", "the value must be an object" },
        .{ "{\"name\":\"\"} x", "the value is not JSON" },
    }) |case| {
        const err = if (json.parse(Config, arena.allocator(), case[0], .config)) |_| error.Accepted else |err| err;
        const wanted = try arena.allocator().print("config: {s}", .{case[1]});
        try std.testing.expectEqualStrings(wanted, failure.reason(err));
    }
}

test "a record's unknown members are skipped, and absent ones take their defaults" {
    const text = "{\"more\":[{\"name\":1}],\"name\":\"a\"}";
    var arena: std.heap.ArenaAllocator = .init(std.testing.allocator);
    defer arena.deinit();
    const wanted: Config = .{ .name = "a", .on = null };
    try std.testing.expectEqualDeep(wanted, try json.parse(Config, arena.allocator(), text, .record));
}

test "a document reads back, and a damaged one is accepted only if it is JSON" {
    var arena: std.heap.ArenaAllocator = .init(std.testing.allocator);
    defer arena.deinit();
    var prng: std.Random.DefaultPrng = .init(1);
    const random = prng.random();
    for (0..1000) |_| {
        _ = arena.reset(.retain_capacity);
        const names = [_][]const u8{ "", "plain", "\"\\\n\x00", "é😀" };
        const wanted: Config = .{
            .name = names[random.uintLessThan(usize, names.len)],
            .count = random.int(i64),
            .ratio = random.floatNorm(f64),
            .on = if (random.boolean()) null else random.boolean(),
            .mode = .exact,
            .rules = &.{.{ .port = random.int(u16) }},
        };
        const text = try std.json.Stringify.valueAlloc(arena.allocator(), wanted, .{ .escape_unicode = random.boolean() });
        const got = try json.parse(Config, arena.allocator(), text, .config);

        for (0..3) |_| {
            text[random.uintLessThan(usize, text.len)] = "\"\\{}[],:1-"[random.uintLessThan(usize, 10)];
            _ = json.parse(Config, arena.allocator(), text, .record) catch continue;
            try std.testing.expect(try std.json.validate(arena.allocator(), text));
        }
        // The text has changed by now, so this also shows that a config's strings are copies.
        try std.testing.expectEqualDeep(wanted, got);
    }
}

const Tree = struct {
    children: std.ArrayList(Tree) = .empty,
    next: ?*const Tree = null,
    shape: union(enum) { none, sizes: struct { f64, std.ArrayList(u8) } } = .none,
    tags: std.json.ArrayHashMap(std.ArrayList([]const u8)) = .{},
    code: [2]u8 = "ok".*,
    any: std.json.Value = .null,
};

test "containers are read and written at any depth, and a damaged document is accepted only if it is JSON" {
    const leaf =
        \\{"children":[],"next":null,"shape":{"none":{}},"tags":{},"code":"ok","any":null}
    ;
    const text = "{\"children\":[" ++ leaf ++ "],\"next\":" ++ leaf ++
        \\,"shape":{"sizes":[0.5,[1,2]]},"tags":{"a":["é"],"b":[]},"code":"no","any":{"x":[1]}}
    ;
    var arena: std.heap.ArenaAllocator = .init(std.testing.allocator);
    defer arena.deinit();
    var written: std.Io.Writer.Allocating = .init(arena.allocator());
    try stringify(try json.parse(Tree, arena.allocator(), text, .state), &written.writer);
    try std.testing.expectEqualStrings(text, written.written());

    var prng: std.Random.DefaultPrng = .init(2);
    const random = prng.random();
    for (0..3000) |_| {
        _ = arena.reset(.retain_capacity);
        var damaged = text.*;
        damaged[random.uintLessThan(usize, text.len)] = "\"\\{}[],:1 "[random.uintLessThan(usize, 10)];
        _ = json.parse(Tree, arena.allocator(), &damaged, .state) catch continue;
        try std.testing.expect(try std.json.validate(arena.allocator(), &damaged));
    }
}

test "what would not read back is not written" {
    try expectRefusal("`means[1]` is not a finite number", .{ .means = [_]f64{ 1, std.math.nan(f64) } });
    try expectRefusal("the value is not a finite number", std.math.inf(f32));
    try expectRefusal("`user.name` is not UTF-8", .{ .user = .{ .name = @as([]const u8, "\xff") } });
}

fn expectRefusal(comptime wanted: []const u8, value: anytype) !void {
    var discarding: std.Io.Writer.Discarding = .init(&.{});
    const err = if (stringify(value, &discarding.writer)) error.Accepted else |err| err;
    try std.testing.expectEqualStrings("cannot write JSON: " ++ wanted, failure.reason(err));
}
