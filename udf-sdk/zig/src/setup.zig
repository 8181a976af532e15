//! Makes what a function's `*const T` parameter points to, from the step's config and files.

const std = @import("std");

const fail = @import("failure.zig").fail;
const frames = @import("frame.zig");
const host = @import("host.zig");
const json = @import("json/read.zig");

/// The module's named `files`, as an `open` function receives them.
pub const Files = struct {
    input: []const u8,

    /// A copy of the file called `name` in the job, which is yours to keep.
    pub fn read(files: Files, name: []const u8) ![]u8 {
        const bytes = frames.find(files.input, .file, name) orelse
            return fail("the module has no file `{s}`; add it to `files`", .{name});
        return host.allocator.dupe(u8, bytes);
    }
};

/// The config as a `T`, or what `options.open` makes of it.
pub fn make(comptime T: type, comptime options: anytype, input: []const u8) !T {
    if (!@hasField(@TypeOf(options), "open")) return config(T, input);
    var args: std.meta.ArgsTuple(@TypeOf(options.open)) = undefined;
    inline for (&args) |*arg| arg.* = switch (@TypeOf(arg.*)) {
        std.mem.Allocator => host.allocator,
        Files => .{ .input = input },
        else => |Config| try config(Config, input),
    };
    return @call(.auto, options.open, args);
}

fn config(comptime T: type, input: []const u8) !T {
    return json.parse(T, host.allocator, frames.find(input, .config, "") orelse "{}", .config);
}
