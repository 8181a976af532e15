//! Reads JSON into a Zig type. `std.json` would name no member in its errors, and would take "5"
//! or 5.0 for an integer, so this walks the type itself over that library's scanner.

const std = @import("std");

const fail = @import("../failure.zig").fail;
const containers = @import("containers.zig");
const Path = @import("Path.zig");

pub const Source = enum {
    /// Unknown members are ignored, and strings may point into the text.
    record,
    /// Unknown members are refused, and strings are copied.
    config,
    /// Unknown members are ignored, and strings are copied.
    state,
};

/// On an error, what was allocated is not freed.
pub fn parse(comptime T: type, arena: std.mem.Allocator, text: []const u8, source: Source) !T {
    var reader: Reader = .{ .scanner = .initCompleteInput(arena, text), .arena = arena, .source = source };
    defer reader.scanner.deinit();
    return reader.readAll(T) catch |err| switch (err) {
        error.SyntaxError, error.UnexpectedEndOfInput => reader.refuse(null, "is not JSON"),
        else => err,
    };
}

const Reader = struct {
    scanner: std.json.Scanner,
    arena: std.mem.Allocator,
    source: Source,

    fn readAll(reader: *Reader, comptime T: type) anyerror!T {
        const value = try reader.read(T, null);
        if (try reader.scanner.next() != .end_of_document) return error.SyntaxError;
        return value;
    }

    fn read(reader: *Reader, comptime T: type, path: ?*const Path) anyerror!T {
        if (containers.ListItem(T)) |Item| return .fromOwnedSlice(try reader.readSlice(Item, path));
        if (containers.MapValue(T)) |Value| return reader.readMap(Value, path);
        if (comptime std.meta.hasFn(T, "jsonParse")) return reader.readByStd(T, path);
        switch (@typeInfo(T)) {
            .optional => |optional| {
                return if (try reader.skip(.null)) null else try reader.read(optional.child, path);
            },
            .void => {
                _ = try reader.readStruct(struct {}, path);
                return;
            },
            .bool => {
                if (try reader.skip(.true)) return true;
                return if (try reader.skip(.false)) false else reader.refuse(path, "must be true or false");
            },
            .int => {
                const expected = comptime std.fmt.comptimePrint(
                    "must be an integer from {d} to {d}",
                    .{ std.math.minInt(T), std.math.maxInt(T) },
                );
                const digits = try reader.text(.number) orelse "";
                return std.fmt.parseInt(T, digits, 10) catch reader.refuse(path, expected);
            },
            .float => {
                const digits = try reader.text(.number) orelse "";
                const number = std.fmt.parseFloat(T, digits) catch std.math.nan(T);
                return if (std.math.isFinite(number)) number else reader.refuse(path, "must be a number");
            },
            .@"enum" => |info| if (info.mode == .exhaustive) {
                const expected = comptime "must be one of:" ++ quoted(info.field_names);
                const name = try reader.text(.string) orelse return reader.refuse(path, expected);
                return std.meta.stringToEnum(T, name) orelse reader.refuse(path, expected);
            },
            .pointer => |info| if (T == []const u8) {
                return try reader.string() orelse reader.refuse(path, "must be a string");
            } else if (info.size == .slice and info.child != u8 and info.sentinel_ptr == null) {
                return reader.readSlice(info.child, path);
            } else if (info.size == .one) {
                const pointer = try reader.arena.create(info.child);
                pointer.* = try reader.read(info.child, path);
                return pointer;
            },
            .array => |info| if (info.child != u8 and info.sentinel_ptr == null) {
                const items = try reader.readSlice(info.child, path);
                if (items.len != info.len) return reader.refuse(path, comptime ofLength(info.len));
                return items[0..info.len].*;
            },
            .@"struct" => |info| {
                return if (info.is_tuple) reader.readTuple(T, path) else reader.readStruct(T, path);
            },
            .@"union" => return reader.readUnion(T, path),
            else => {},
        }
        return reader.readByStd(T, path);
    }

    fn readSlice(reader: *Reader, comptime Item: type, path: ?*const Path) ![]Item {
        if (!try reader.skip(.array_begin)) return reader.refuse(path, "must be an array");
        var items: std.ArrayList(Item) = .empty;
        while (!try reader.skip(.array_end)) {
            const place: Path = .{ .parent = path, .step = .{ .index = items.items.len } };
            try items.append(reader.arena, try reader.read(Item, &place));
        }
        return items.toOwnedSlice(reader.arena);
    }

    fn readTuple(reader: *Reader, comptime T: type, path: ?*const Path) !T {
        const types = @typeInfo(T).@"struct".field_types;
        const expected = comptime ofLength(types.len);
        if (!try reader.skip(.array_begin)) return reader.refuse(path, expected);
        var result: T = undefined;
        inline for (types, 0..) |Item, i| {
            if (try reader.skip(.array_end)) return reader.refuse(path, expected);
            result[i] = try reader.read(Item, &.{ .parent = path, .step = .{ .index = i } });
        }
        return if (try reader.skip(.array_end)) result else reader.refuse(path, expected);
    }

    fn readMap(reader: *Reader, comptime Value: type, path: ?*const Path) !std.json.ArrayHashMap(Value) {
        if (!try reader.skip(.object_begin)) return reader.refuse(path, "must be an object");
        var result: std.json.ArrayHashMap(Value) = .{};
        while (!try reader.skip(.object_end)) {
            const key = try reader.string() orelse return error.SyntaxError;
            const place: Path = .{ .parent = path, .step = .{ .key = key } };
            const entry = try result.map.getOrPut(reader.arena, key);
            if (entry.found_existing) return reader.refuse(&place, "is given twice");
            entry.value_ptr.* = try reader.read(Value, &place);
        }
        return result;
    }

    fn readUnion(reader: *Reader, comptime T: type, path: ?*const Path) !T {
        const names = @typeInfo(T).@"union".field_names;
        const expected = comptime "must be an object with one member, of:" ++ quoted(names);
        if (!try reader.skip(.object_begin)) return reader.refuse(path, expected);
        const key = try reader.text(.string) orelse return reader.refuse(path, expected);
        const place: Path = .{ .parent = path, .step = .{ .key = key } };
        const active = std.meta.stringToEnum(std.meta.Tag(T), key) orelse return reader.refuse(path, expected);
        const result = switch (active) {
            inline else => |tag| @unionInit(T, @tagName(tag), try reader.read(@FieldType(T, @tagName(tag)), &place)),
        };
        return if (try reader.skip(.object_end)) result else reader.refuse(path, expected);
    }

    fn readStruct(reader: *Reader, comptime T: type, path: ?*const Path) !T {
        const info = @typeInfo(T).@"struct";
        if (!try reader.skip(.object_begin)) return reader.refuse(path, "must be an object");
        var result: T = undefined;
        var seen: [info.field_names.len]bool = @splat(false);
        _ = .{ &result, &seen }; // a struct with no fields changes neither
        while (!try reader.skip(.object_end)) {
            const key = try reader.text(.string) orelse return error.SyntaxError;
            const place: Path = .{ .parent = path, .step = .{ .key = key } };
            inline for (info.field_names, info.field_types, 0..) |name, Field, i| {
                if (std.mem.eql(u8, key, name)) {
                    if (seen[i]) return reader.refuse(&place, "is given twice");
                    @field(result, name) = try reader.read(Field, &place);
                    seen[i] = true;
                    break;
                }
            } else {
                if (reader.source == .config) return fail("config: unknown key `{f}`", .{place});
                try reader.scanner.skipValue();
            }
        }
        inline for (info.field_names, info.field_types, info.field_attrs, 0..) |name, Field, attrs, i| {
            if (!seen[i]) @field(result, name) = attrs.defaultValue(Field) orelse
                if (@typeInfo(Field) == .optional) null else {
                    return reader.refuse(&.{ .parent = path, .step = .{ .key = name } }, "is missing");
                };
        }
        return result;
    }

    fn readByStd(reader: *Reader, comptime T: type, path: ?*const Path) !T {
        return std.json.innerParse(T, reader.arena, &reader.scanner, .{
            .ignore_unknown_fields = reader.source != .config,
            .max_value_len = reader.scanner.input.len,
            .allocate = reader.copying(),
        }) catch |err| switch (err) {
            error.OutOfMemory, error.SyntaxError, error.UnexpectedEndOfInput => err,
            else => reader.refuse(path, "does not fit " ++ @typeName(T)),
        };
    }

    /// Passes the next token if it is of this kind.
    fn skip(reader: *Reader, kind: std.json.TokenType) !bool {
        if (try reader.scanner.peekNextTokenType() != kind) return false;
        _ = try reader.scanner.next();
        return true;
    }

    /// The next token if it is a string, for the result to keep.
    fn string(reader: *Reader) !?[]const u8 {
        return reader.token(.string, reader.copying());
    }

    /// The next token's text if it is of this kind, a string or a number.
    fn text(reader: *Reader, kind: std.json.TokenType) !?[]const u8 {
        return reader.token(kind, .alloc_if_needed);
    }

    fn token(reader: *Reader, kind: std.json.TokenType, when: std.json.AllocWhen) !?[]const u8 {
        if (try reader.scanner.peekNextTokenType() != kind) return null;
        const longest = reader.scanner.input.len;
        return switch (try reader.scanner.nextAllocMax(reader.arena, when, longest)) {
            .string, .number, .allocated_string, .allocated_number => |bytes| bytes,
            else => null,
        };
    }

    fn copying(reader: *const Reader) std.json.AllocWhen {
        return if (reader.source == .record) .alloc_if_needed else .alloc_always;
    }

    fn refuse(reader: *const Reader, path: ?*const Path, problem: []const u8) anyerror {
        const prefix = switch (reader.source) {
            .record => "",
            .config => "config: ",
            .state => "state: ",
        };
        const place = path orelse return fail("{s}the value {s}", .{ prefix, problem });
        return fail("{s}`{f}` {s}", .{ prefix, place, problem });
    }
};

fn ofLength(comptime len: usize) []const u8 {
    return std.fmt.comptimePrint("must be an array of length {d}", .{len});
}

fn quoted(comptime names: []const [:0]const u8) []const u8 {
    var list: []const u8 = "";
    for (names) |name| list = list ++ " \"" ++ name ++ "\"";
    return list;
}
