//! A named state that is a sorted map.

const std = @import("std");

const host = @import("../host.zig");
const manifest = @import("../manifest.zig");
const scratch = @import("../scratch.zig");
const values = @import("../value.zig");
const Page = @import("Page.zig");
const Store = @import("Store.zig");

/// A sorted map for each key of the stream, which the host stores as `name` and reads and writes
/// in parts. `K` is `[]const u8`, `Bytes` or `i64`.
pub fn MapState(comptime name: []const u8, comptime K: type, comptime V: type) type {
    if (K != []const u8 and K != values.Bytes and K != i64) {
        @compileError("the keys of a MapState are []const u8, wasmill.Bytes or i64");
    }
    return OwnedMapState(name, K, V, .own);
}

fn OwnedMapState(comptime name: []const u8, comptime K: type, comptime V: type, comptime owner: Store.Owner) type {
    return struct {
        store: Store,

        pub const wasmill_state: manifest.NamedState = .{
            .name = name,
            .kind = .map,
            .key = values.typeOf(K),
            .type = values.stateTypeOf(V),
        };
        pub const Value = V;
        pub const Entry = MapIterator(K, V).Entry;
        /// In `merge`, the same state of the other accumulator. It can only be read.
        pub const Other = OwnedMapState(name, K, V, .other);

        pub fn count(map: @This()) usize {
            return map.store.count();
        }

        /// A copy of the key's value, in the arena. A change to it is kept only by `put`.
        pub fn get(map: @This(), key: K) !?V {
            var number: [8]u8 = undefined;
            return map.store.get(V, values.encode(key, &number).?);
        }

        pub fn contains(map: @This(), key: K) bool {
            var number: [8]u8 = undefined;
            return map.store.read(.get, &.{values.encode(key, &number).?}).len > 0;
        }

        /// All entries in key order.
        pub fn iterator(map: @This()) MapIterator(K, V) {
            return .{ .page = .{ .store = map.store } };
        }

        /// The entries from `key` on, in key order.
        pub fn iteratorFrom(map: @This(), key: K) MapIterator(K, V) {
            var number: [8]u8 = undefined;
            var it = map.iterator();
            it.seek(.at, values.encode(key, &number).?);
            return it;
        }

        pub fn put(map: @This(), key: K, value: V) void {
            var number: [8]u8 = undefined;
            map.store.put(owner, values.encode(key, &number).?, value);
        }

        /// Removes the key, and returns whether it was there.
        pub fn remove(map: @This(), key: K) bool {
            var number: [8]u8 = undefined;
            return map.store.write(owner, .remove, &.{values.encode(key, &number).?}).len > 0;
        }

        pub fn clear(map: @This()) void {
            _ = map.store.write(owner, .clear, &.{});
        }
    };
}

/// Where a scan begins: at the first entry, or at or after a key.
const Bound = enum(u8) { first, at, after };

/// The map may be changed meanwhile. The iterator then sees the changes to later keys.
fn MapIterator(comptime K: type, comptime V: type) type {
    return struct {
        page: Page,
        bound: Bound = .first,
        bound_key: std.ArrayList(u8) = .empty,

        pub const Entry = struct { key: K, value: V };

        /// A copy of the next entry, in the arena.
        pub fn next(it: *@This()) !?Entry {
            return it.nextIn(scratch.allocator());
        }

        /// The next entry, valid only until the next call. A map of any size then takes little memory.
        pub fn nextBorrowed(it: *@This()) !?Entry {
            return it.nextIn(it.page.itemAllocator());
        }

        fn nextIn(it: *@This(), arena: std.mem.Allocator) !?Entry {
            if (it.page.needsFetch()) {
                const size = Store.int(u32, it.page.next_size);
                try it.page.fetch(.scan, &.{ &size, &.{@backingInt(it.bound)}, it.bound_key.items });
            }
            const key = it.page.next() orelse return null;
            const value = it.page.next().?;
            it.seek(.after, key);
            return .{
                .key = try values.decode(K, arena, key, .state),
                .value = try values.decode(V, arena, value, .state),
            };
        }

        fn seek(it: *@This(), bound: Bound, key: []const u8) void {
            it.bound = bound;
            it.bound_key.clearRetainingCapacity();
            it.bound_key.appendSlice(scratch.allocator(), key) catch host.outOfMemory();
        }
    };
}
