//! Splits lines into words, and adds up counts.

const std = @import("std");
const wasmill = @import("wasmill");

pub const panic = wasmill.panic;
pub const std_options = wasmill.std_options;

comptime {
    wasmill.exportFunctions(.{
        .split = wasmill.flatMap(split, .{}),
        .add = wasmill.reduce(add, .{ .associative = true }),
    });
}

const Config = struct {
    /// Only ASCII letters change, as Zig's library has no table of Unicode case.
    lowercase: bool = false,
};

fn split(
    line: []const u8,
    config: *const Config,
    arena: std.mem.Allocator,
    out: wasmill.Collector(i64),
) !void {
    const text = if (config.lowercase) try std.ascii.allocLowerString(arena, line) else line;
    var words = std.mem.tokenizeAny(u8, text, " \t\n\x0c\r");
    while (words.next()) |word| out.emitKeyed(word, 1);
}

fn add(total: i64, next: i64) !i64 {
    return std.math.add(i64, total, next) catch wasmill.fail("the sum is too large", .{});
}
