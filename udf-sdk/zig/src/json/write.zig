//! Writes a Zig value as JSON. Alone, `std.json` would write an `ArrayList`'s capacity, and turn
//! NaN and broken UTF-8 into values that do not read back, so this walks the type for it.

const std = @import("std");
const Stringify = std.json.Stringify;

const fail = @import("../failure.zig").fail;
const containers = @import("containers.zig");
const Path = @import("Path.zig");

pub fn stringify(value: anytype, writer: *std.Io.Writer) !void {
    var json: Stringify = .{ .writer = writer };
    return write(&json, value, null);
}

fn write(json: *Stringify, value: anytype, path: ?*const Path) anyerror!void {
    const T = @TypeOf(value);
    if (containers.ListItem(T) != null) return writeItems(json, value.items, path);
    if (containers.MapValue(T) != null) {
        try json.beginObject();
        for (value.map.keys(), value.map.values()) |key, item| {
            if (!std.unicode.utf8ValidateSlice(key)) return refuse(path, "has a key that is not UTF-8");
            try writeMember(json, key, item, path);
        }
        return json.endObject();
    }
    if (comptime std.meta.hasFn(T, "jsonStringify")) return json.write(value);
    switch (@typeInfo(T)) {
        .void => return write(json, struct {}{}, path),
        .optional => if (value) |present| return write(json, present, path),
        .float => if (!std.math.isFinite(value)) return refuse(path, "is not a finite number"),
        .pointer => |info| if (T == []const u8) {
            if (!std.unicode.utf8ValidateSlice(value)) return refuse(path, "is not UTF-8");
        } else if (info.size == .slice and info.child != u8) {
            return writeItems(json, value, path);
        } else if (info.size == .one) {
            return write(json, value.*, path);
        },
        .array => |info| if (info.child != u8) return writeItems(json, &value, path),
        .@"struct" => |info| if (info.is_tuple) {
            try json.beginArray();
            inline for (value, 0..) |item, i| try write(json, item, &.{ .parent = path, .step = .{ .index = i } });
            return json.endArray();
        } else {
            try json.beginObject();
            inline for (info.field_names) |name| try writeMember(json, name, @field(value, name), path);
            return json.endObject();
        },
        .@"union" => switch (value) {
            inline else => |payload, tag| {
                try json.beginObject();
                try writeMember(json, @tagName(tag), payload, path);
                return json.endObject();
            },
        },
        else => {},
    }
    return json.write(value);
}

fn writeItems(json: *Stringify, items: anytype, path: ?*const Path) !void {
    try json.beginArray();
    for (items, 0..) |item, i| try write(json, item, &.{ .parent = path, .step = .{ .index = i } });
    return json.endArray();
}

fn writeMember(json: *Stringify, key: []const u8, value: anytype, path: ?*const Path) !void {
    try json.objectField(key);
    return write(json, value, &.{ .parent = path, .step = .{ .key = key } });
}

fn refuse(path: ?*const Path, problem: []const u8) anyerror {
    const place = path orelse return fail("cannot write JSON: the value {s}", .{problem});
    return fail("cannot write JSON: `{f}` {s}", .{ place, problem });
}
