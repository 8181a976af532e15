//! Requests to the host on one named state, for the input frame in hand.

const std = @import("std");

const host = @import("../host.zig");
const reply = @import("../reply.zig");
const scratch = @import("../scratch.zig");
const values = @import("../value.zig");

const Store = @This();

/// The state's place in the manifest.
index: u8,

/// Added to an index, it means the state of the accumulator that is being merged in.
pub const other_offset = 128;

/// Whose state a type stands for: the key's own, or that of the accumulator being merged in.
pub const Owner = enum { own, other };

pub const Code = enum(u8) { get, put, remove, count, clear, append, range, trim, scan };

var request_bytes: std.ArrayList(u8) = .empty;
var answer_bytes: std.ArrayList(u8) = .empty;
var revisions: [256]u32 = @splat(0);

/// Sends a request whose body is `parts`, joined. The answer is valid until the next request.
pub fn read(store: Store, code: Code, parts: []const []const u8) []const u8 {
    return store.exchange(code, parts) catch host.outOfMemory();
}

/// The same for a request that changes the state.
pub fn write(store: Store, comptime owner: Owner, code: Code, parts: []const []const u8) []const u8 {
    if (owner == .other) @compileError("the other accumulator's state can only be read");
    revisions[store.index] +%= 1;
    return store.read(code, parts);
}

/// A number that changes with each write, by which an iterator knows that its page is out of date.
pub fn revision(store: Store) u32 {
    return revisions[store.index];
}

pub fn get(store: Store, comptime T: type, key: []const u8) !?T {
    const answer = store.read(.get, &.{key});
    return if (answer.len == 0) null else try values.decode(T, scratch.allocator(), answer[1..], .state);
}

pub fn put(store: Store, comptime owner: Owner, key: []const u8, value: anytype) void {
    var number: [8]u8 = undefined;
    _ = store.write(owner, .put, &.{ &int(u32, @intCast(key.len)), key, values.encode(value, &number).? });
}

pub fn count(store: Store) usize {
    return @intCast(std.mem.readInt(u64, store.read(.count, &.{})[0..8], .little));
}

/// A number as a part of a request.
pub fn int(comptime T: type, number: T) [@sizeOf(T)]u8 {
    return std.mem.toBytes(std.mem.nativeToLittle(T, number));
}

fn exchange(store: Store, code: Code, parts: []const []const u8) ![]const u8 {
    const head = [_]u8{ @backingInt(code), store.index } ++ int(u16, @intCast(reply.cursor));
    request_bytes.clearRetainingCapacity();
    try request_bytes.appendSlice(host.allocator, &head);
    for (parts) |part| try request_bytes.appendSlice(host.allocator, part);

    // Some room from the start also gives the host an address within the memory.
    try answer_bytes.ensureTotalCapacity(host.allocator, 1024);
    const len = host.state(request_bytes.items, answer_bytes.allocatedSlice());
    if (len > answer_bytes.capacity) {
        try answer_bytes.ensureTotalCapacity(host.allocator, len);
        _ = host.state(request_bytes.items[0..0], answer_bytes.allocatedSlice());
    }
    return answer_bytes.allocatedSlice()[0..len];
}
