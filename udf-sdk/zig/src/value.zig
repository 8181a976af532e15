//! Zig types as record values and states.

const std = @import("std");

const failure = @import("failure.zig");
const host = @import("host.zig");
const json = @import("json/read.zig");
const stringify = @import("json/write.zig").stringify;
const ValueType = @import("manifest.zig").ValueType;

/// A `bytes` value. A plain `[]const u8` is `text`.
pub const Bytes = struct { data: []const u8 };

/// A `json` value of any type. A struct is one without this, and a string or a number needs it.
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

/// Whether `T` is a struct with a public declaration `name`, as the SDK's generic types mark theirs.
pub fn declares(comptime T: type, comptime name: []const u8) bool {
    return @typeInfo(T) == .@"struct" and @hasDecl(T, name);
}

/// The manifest's name for `T`.
pub fn typeOf(comptime T: type) ValueType {
    if (declares(T, "InputsOf")) @compileError("only a process function's value can be a wasmill.Inputs");
    switch (Present(T)) {
        []const u8 => return .text,
        i64 => return .i64,
        f64 => return .f64,
        Bytes => return .bytes,
        else => switch (@typeInfo(Present(T))) {
            .bool, .@"struct", .@"enum", .@"union" => return .json,
            inline .array, .pointer => |info| if (info.child != u8) return .json,
            else => {},
        },
    }
    @compileError(@typeName(T) ++ " is not a record value: use []const u8, i64, f64, " ++
        "wasmill.Bytes, a struct, wasmill.Json(T), or an optional of one");
}

/// The same for a state, where null means that there is none.
pub fn stateTypeOf(comptime T: type) ValueType {
    if (Present(T) != T) @compileError("a state cannot be optional, as " ++ @typeName(T) ++ " is");
    return typeOf(T);
}

/// Whether a `T` may refer to memory outside itself.
pub fn hasPointers(comptime T: type) bool {
    return switch (@typeInfo(T)) {
        .void, .bool, .int, .float, .@"enum" => false,
        inline .optional, .array, .vector => |info| hasPointers(info.child),
        inline .@"struct", .@"union" => |info| for (info.field_types) |Field| {
            if (hasPointers(Field)) break true;
        } else false,
        else => true,
    };
}

/// A `.record` may point into `value` as well as `arena`, and a `.state` only into `arena`.
pub inline fn decode(
    comptime T: type,
    arena: std.mem.Allocator,
    value: ?[]const u8,
    comptime source: json.Source,
) anyerror!T {
    const bytes = value orelse {
        if (Present(T) != T) return null;
        return failure.fail("the value is null; take an optional to accept that", .{});
    };
    switch (Present(T)) {
        []const u8 => return if (source == .record) bytes else try arena.dupe(u8, bytes),
        Bytes => return .{ .data = if (source == .record) bytes else try arena.dupe(u8, bytes) },
        i64, f64 => |Number| {
            if (bytes.len != 8) return failure.fail("the value is not an " ++ @typeName(Number), .{});
            return @as(Number, @bitCast(std.mem.readInt(u64, bytes[0..8], .little)));
        },
        else => |Value| {
            if (comptime !declares(Value, "JsonOf")) return json.parse(T, arena, bytes, source);
            return .{ .value = try json.parse(Value.JsonOf, arena, bytes, source) };
        },
    }
}

var json_text: std.Io.Writer.Allocating = .init(host.allocator);

/// The bytes of `given`, which may be in `number`. They are valid until the next call.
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
        else => return encodeJson(if (comptime declares(T, "JsonOf")) value.value else value),
    }
}

fn encodeJson(value: anytype) []const u8 {
    json_text.clearRetainingCapacity();
    stringify(value, &json_text.writer) catch |err| {
        if (err == error.WriteFailed) host.outOfMemory();
        host.trap("{s}", .{failure.reason(err)});
    };
    return json_text.written();
}
