//! A named state that is a list.

const std = @import("std");

const manifest = @import("../manifest.zig");
const scratch = @import("../scratch.zig");
const values = @import("../value.zig");
const Page = @import("Page.zig");
const Store = @import("Store.zig");

/// A list for each key, which the host stores as `name` and reads and writes in parts.
pub fn ListState(comptime name: []const u8, comptime T: type) type {
    return OwnedListState(name, T, .own);
}

fn OwnedListState(comptime name: []const u8, comptime T: type, comptime owner: Store.Owner) type {
    return struct {
        store: Store,

        pub const wasmill_state: manifest.NamedState = .{ .name = name, .kind = .list, .type = values.stateTypeOf(T) };
        pub const Value = T;
        /// In `merge`, the same state of the other accumulator. It can only be read.
        pub const Other = OwnedListState(name, T, .other);

        pub fn len(list: @This()) usize {
            return list.store.count();
        }

        /// A copy of the item at `index`, in the arena, or null past the end.
        pub fn get(list: @This(), index: usize) !?T {
            const answer = list.store.read(.range, &.{ &Store.int(u64, index), &Store.int(u32, 1) });
            return if (answer.len == 0) null else try values.decode(T, scratch.allocator(), answer[4..], .state);
        }

        pub fn iterator(list: @This()) ListIterator(T) {
            return list.range(0, std.math.maxInt(usize));
        }

        /// The items from `start` up to, and without, `end`. Either may be past the list's end.
        pub fn range(list: @This(), start: usize, end: usize) ListIterator(T) {
            return .{ .page = .{ .store = list.store }, .index = start, .end = end };
        }

        pub fn append(list: @This(), item: T) void {
            var number: [8]u8 = undefined;
            _ = list.store.write(owner, .append, &.{values.encode(item, &number).?});
        }

        pub fn appendSlice(list: @This(), items: []const T) void {
            for (items) |item| list.append(item);
        }

        /// Keeps only the items that `range(start, end)` would give.
        pub fn trim(list: @This(), start: usize, end: usize) void {
            _ = list.store.write(owner, .trim, &.{ &Store.int(u64, start), &Store.int(u64, end) });
        }

        pub fn clear(list: @This()) void {
            _ = list.store.write(owner, .clear, &.{});
        }
    };
}

/// Goes by position, so it sees what is appended meanwhile.
fn ListIterator(comptime T: type) type {
    return struct {
        page: Page,
        index: usize,
        end: usize,

        /// A copy of the next item, in the arena.
        pub fn next(it: *@This()) !?T {
            return it.nextIn(scratch.allocator());
        }

        /// The next item, valid only until the next call. A list of any length then takes little memory.
        pub fn nextBorrowed(it: *@This()) !?T {
            return it.nextIn(it.page.itemAllocator());
        }

        fn nextIn(it: *@This(), arena: std.mem.Allocator) !?T {
            if (it.index >= it.end) return null;
            if (it.page.needsFetch()) {
                const size = @min(it.page.next_size, it.end - it.index);
                try it.page.fetch(.range, &.{ &Store.int(u64, it.index), &Store.int(u32, size) });
            }
            const item = it.page.next() orelse return null;
            it.index += 1;
            return try values.decode(T, arena, item, .state);
        }
    };
}
