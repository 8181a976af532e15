//! The arena that a function is given, which also holds its decoded values.

const std = @import("std");

const host = @import("host.zig");

/// What is kept between records. The rest goes back, for other buffers to use.
const retained_bytes = 256 << 10;

var arena: std.heap.ArenaAllocator = .init(host.allocator);

pub inline fn allocator() std.mem.Allocator {
    return arena.allocator();
}

pub fn capacity() usize {
    return arena.queryCapacity();
}

pub inline fn reset() void {
    if (arena.state.used_list != null) _ = arena.reset(.{ .retain_with_limit = retained_bytes });
}
