//! Iterators, over a host with one map from each number below `count` to 2,000 bytes.

const std = @import("std");

const host = @import("src/host.zig");
const Store = @import("src/named/Store.zig");
const scratch = @import("src/scratch.zig");
const wasmill = @import("wasmill.zig");

const fake = struct {
    const count = 5000;
    var is_removed: [count]bool = undefined;
    var requests: usize = 0;
    var answer_bytes: [1 << 17]u8 = undefined;
    var answer: std.Io.Writer = undefined;

    fn install() void {
        is_removed = @splat(false);
        requests = 0;
        host.fake_state = state;
    }

    fn state(request: []const u8, out: []u8) usize {
        if (request.len > 0) {
            requests += 1;
            answer = .fixed(&answer_bytes);
            carryOut(@fromBackingInt(request[0]), request[4..]) catch unreachable;
        }
        if (answer.end <= out.len) @memcpy(out[0..answer.end], answer.buffered());
        return answer.end;
    }

    fn carryOut(code: Store.Code, body: []const u8) !void {
        if (code == .remove) {
            is_removed[std.mem.readInt(u64, body[0..8], .little)] = true;
            return;
        }
        std.debug.assert(code == .scan);
        var left = std.mem.readInt(u32, body[0..4], .little);
        var key = if (body[4] == 0) 0 else std.mem.readInt(u64, body[5..13], .little) + body[4] - 1;
        while (key < count and left > 0 and answer.end < 1 << 16) : (key += 1) {
            if (is_removed[key]) continue;
            try answer.writeAll(&(Store.int(u32, 8) ++ Store.int(u64, key) ++ Store.int(u32, 2000)));
            try answer.splatByteAll(@truncate(key), 2000);
            left -= 1;
        }
    }
};

const map: wasmill.MapState("map", i64, wasmill.Bytes) = .{ .store = .{ .index = 0 } };

test "an entry outlasts its page" {
    fake.install();
    defer scratch.reset();
    var it = map.iteratorFrom(7);
    const first = (try it.next()).?;
    for (0..100) |_| _ = try it.next();
    try std.testing.expectEqual(7, first.key);
    try std.testing.expect(std.mem.allEqual(u8, first.value.data, 7));
}

test "borrowed entries come in pages, and take little memory" {
    fake.install();
    defer scratch.reset();
    var it = map.iterator();
    var key: i64 = 0;
    while (try it.nextBorrowed()) |entry| : (key += 1) {
        try std.testing.expectEqual(key, entry.key);
        try std.testing.expectEqual(@mod(key, 256), entry.value.data[1999]);
    }
    try std.testing.expectEqual(fake.count, key);
    try std.testing.expect(fake.requests < fake.count / 20);
    try std.testing.expect(scratch.capacity() < 1 << 20);
}

test "an iterator sees a change to a later key" {
    fake.install();
    defer scratch.reset();
    var it = map.iterator();
    for ([_]i64{ 0, 2, 4 }) |key| {
        try std.testing.expectEqual(key, (try it.next()).?.key);
        _ = map.remove(key + 1);
    }
}
