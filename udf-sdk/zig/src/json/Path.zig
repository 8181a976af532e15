//! Where a value is in a JSON document, such as `rules[1].port`.

const std = @import("std");

const Path = @This();

parent: ?*const Path,
step: union(enum) { key: []const u8, index: usize },

pub fn format(path: Path, writer: *std.Io.Writer) std.Io.Writer.Error!void {
    if (path.parent) |parent| try parent.format(writer);
    switch (path.step) {
        .key => |key| try writer.print("{s}{s}", .{ if (path.parent == null) "" else ".", key }),
        .index => |index| try writer.print("[{d}]", .{index}),
    }
}
