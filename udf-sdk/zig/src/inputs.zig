//! The value of a `process` function whose inputs have different types.

const Context = @import("Context.zig");
const fail = @import("failure.zig").fail;
const ValueType = @import("manifest.zig").ValueType;
const scratch = @import("scratch.zig");
const values = @import("value.zig");

/// A record of one of a step's inputs. `Union` is a tagged union with a field for each entry of
/// the step's `input` list, in that order.
pub fn Inputs(comptime Union: type) type {
    if (@typeInfo(Union) != .@"union" or @typeInfo(Union).@"union".tag_type == null) {
        @compileError("wasmill.Inputs takes a union(enum), with a field for each input");
    }
    return struct {
        value: Union,

        pub const InputsOf = Union;
    };
}

/// The type of each input, or none if `T` is one value type for all.
pub fn typesOf(comptime T: type) []const ValueType {
    if (!values.declares(T, "InputsOf")) return &.{};
    var types: []const ValueType = &.{};
    for (@typeInfo(T.InputsOf).@"union".field_types) |Field| types = types ++ .{values.typeOf(Field)};
    return types;
}

/// A type that every input can be read as.
pub fn commonTypeOf(comptime T: type) ValueType {
    const types = typesOf(T);
    if (types.len == 0) return values.typeOf(T);
    var common = types[0];
    for (types) |next| {
        if (next != common) common = if (isText(next) and isText(common)) .text else .bytes;
    }
    return common;
}

fn isText(value_type: ValueType) bool {
    return value_type == .text or value_type == .json;
}

pub inline fn decode(comptime T: type, value: ?[]const u8, context: Context) anyerror!T {
    const arena = scratch.allocator();
    if (comptime !values.declares(T, "InputsOf")) return values.decode(T, arena, value, .record);
    const info = @typeInfo(T.InputsOf).@"union";
    const index = context.inputIndex();
    inline for (info.field_names, info.field_types, 0..) |name, Field, i| {
        if (index == i) {
            return .{ .value = @unionInit(T.InputsOf, name, try values.decode(Field, arena, value, .record)) };
        }
    }
    return fail("the step has more inputs than the function's {d}", .{info.field_names.len});
}
