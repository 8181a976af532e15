//! The part of a list or a map that an iterator has fetched. Its memory is the arena's.

const std = @import("std");

const scratch = @import("../scratch.zig");
const Store = @import("Store.zig");

const Page = @This();

/// Many loops stop early, so pages start small and grow. The host bounds their bytes.
const first_size = 16;
const growth = 4;

store: Store,
bytes: std.ArrayList(u8) = .empty,
/// How many of the bytes have been given out.
used: usize = 0,
/// How many items or entries to ask for next.
next_size: u32 = first_size,
/// The state's revision when the page was fetched.
revision: u32 = 0,
/// Holds the item that `nextBorrowed` gave last.
item_arena: ?std.heap.ArenaAllocator = null,

/// Whether the next item must be fetched.
pub fn needsFetch(page: *Page) bool {
    if (page.bytes.items.len > 0 and page.revision != page.store.revision()) {
        page.next_size = 1; // the loop is likely to write again
        return true;
    }
    return page.used == page.bytes.items.len;
}

pub fn fetch(page: *Page, code: Store.Code, parts: []const []const u8) !void {
    const answer = page.store.read(code, parts);
    page.bytes.clearRetainingCapacity();
    page.used = 0;
    try page.bytes.appendSlice(scratch.allocator(), answer);
    page.next_size *|= growth;
    page.revision = page.store.revision();
}

/// The next item's bytes, which are valid until the next `fetch`.
pub fn next(page: *Page) ?[]const u8 {
    const rest = page.bytes.items[page.used..];
    if (rest.len == 0) return null;
    const item = rest[4..][0..std.mem.readInt(u32, rest[0..4], .little)];
    page.used += 4 + item.len;
    return item;
}

/// Memory that lasts until this is called again.
pub fn itemAllocator(page: *Page) std.mem.Allocator {
    if (page.item_arena) |*arena| _ = arena.reset(.retain_capacity) else page.item_arena = .init(scratch.allocator());
    return page.item_arena.?.allocator();
}
