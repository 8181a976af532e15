//! Recognizes the standard library's containers that are kept as JSON arrays and objects.

const std = @import("std");

/// `Item`, if `T` is a `std.ArrayList(Item)`.
pub fn ListItem(comptime T: type) ?type {
    if (@typeInfo(T) != .@"struct" or !@hasField(T, "items")) return null;
    const items = @typeInfo(@FieldType(T, "items"));
    return if (items == .pointer and T == std.ArrayList(items.pointer.child)) items.pointer.child else null;
}

/// `Value`, if `T` is a `std.json.ArrayHashMap(Value)`.
pub fn MapValue(comptime T: type) ?type {
    if (@typeInfo(T) != .@"struct" or !@hasField(T, "map")) return null;
    const Map = @FieldType(T, "map");
    if (@typeInfo(Map) != .@"struct" or !@hasDecl(Map, "KV")) return null;
    const Value = @FieldType(Map.KV, "value");
    return if (T == std.json.ArrayHashMap(Value)) Value else null;
}
