//! Zig types as record values.

const std = @import("std");

const fail = @import("failure.zig").fail;
const Frame = @import("frame.zig").Frame;
const host = @import("host.zig");
const json = @import("json.zig");
const reply = @import("reply.zig");

/// A `bytes` value. A plain `[]const u8` is `text`.
pub const Bytes = struct { data: []const u8 };

/// A `json` value. Members that `T` does not have are ignored.
pub fn Json(comptime T: type) type {
    return struct {
        value: T,

        pub const JsonOf = T;
    };
}

/// `T` without its `?`.
fn Present(comptime T: type) type {
    return if (@typeInfo(T) == .optional) @typeInfo(T).optional.child else T;
}

fn isJson(comptime T: type) bool {
    return @typeInfo(T) == .@"struct" and @hasDecl(T, "JsonOf");
}

/// The manifest's name for `T`.
pub fn typeName(comptime T: type) []const u8 {
    if (isJson(Present(T))) return "json";
    return switch (Present(T)) {
        []const u8 => "text",
        i64 => "i64",
        f64 => "f64",
        Bytes => "bytes",
        else => @compileError(@typeName(T) ++ " is not a record value: use []const u8, i64, " ++
            "f64, wasmill.Bytes, wasmill.Json(T), or an optional of one"),
    };
}

/// Whether `decode` needs its allocator.
pub fn allocates(comptime T: type) bool {
    return std.mem.eql(u8, typeName(T), "json");
}

/// The result may point into `value` and `arena`.
pub inline fn decode(comptime T: type, arena: std.mem.Allocator, value: ?[]const u8) !T {
    const bytes = value orelse {
        if (@typeInfo(T) == .optional) return null;
        return fail("the value is null; take an optional to accept that", .{});
    };
    return switch (Present(T)) {
        []const u8 => bytes,
        Bytes => .{ .data = bytes },
        i64, f64 => if (bytes.len == 8)
            @as(Present(T), @bitCast(std.mem.readInt(u64, bytes[0..8], .little)))
        else
            fail("the value is not a number", .{}),
        else => .{ .value = try json.parse(Present(T).JsonOf, arena, bytes, .record) },
    };
}

var json_text: std.Io.Writer.Allocating = .init(host.allocator);

/// The bytes of `value`, which may be in `number`. They are valid until the next call.
pub inline fn encode(given: anytype, number: *[8]u8) ?[]const u8 {
    const T = Present(@TypeOf(given));
    const value: T = if (T == @TypeOf(given)) given else given orelse return null;
    switch (T) {
        []const u8 => return value,
        Bytes => return value.data,
        i64, f64 => {
            std.mem.writeInt(u64, number, @bitCast(value), .little);
            return number;
        },
        else => {
            json_text.clearRetainingCapacity();
            std.json.Stringify.value(value.value, .{}, &json_text.writer) catch host.outOfMemory();
            return json_text.written();
        },
    }
}

/// Answers input frame `input` with `value`, in a frame that is otherwise `head`.
pub inline fn write(input: u32, head: Frame, value: anytype) void {
    var number: [8]u8 = undefined;
    const bytes = encode(value, &number);
    reply.write(input, .{ .tag = head.tag, .key = head.key, .time = head.time, .value = bytes });
}
