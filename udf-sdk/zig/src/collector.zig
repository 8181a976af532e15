//! A function's outputs.

const Tag = @import("frame.zig").Tag;
const reply = @import("reply.zig");
const values = @import("value.zig");

/// Takes the records that a function emits to its main output.
pub fn Collector(comptime T: type) type {
    return NamedCollector("", T);
}

/// Takes the records for the output that a job reads as `STEP.name`. Each is copied at once, and
/// inherits the input's key and timestamp unless it sets them.
pub fn NamedCollector(comptime name: []const u8, comptime T: type) type {
    return struct {
        tag: Tag,

        pub const output: Output = .{ .name = name, .type_name = values.typeName(T) };

        pub inline fn emit(out: @This(), value: T) void {
            out.emitWith(.{}, value);
        }

        pub inline fn emitKeyed(out: @This(), key: []const u8, value: T) void {
            out.emitWith(.{ .key = key }, value);
        }

        /// `time` is in epoch milliseconds.
        pub inline fn emitWith(
            out: @This(),
            set: struct { key: ?[]const u8 = null, time: ?i64 = null },
            value: T,
        ) void {
            values.write(reply.cursor, .{ .tag = out.tag, .key = set.key, .time = set.time }, value);
        }
    };
}

/// An output as the manifest has it. The main one's name is empty.
pub const Output = struct { name: []const u8, type_name: []const u8 };

/// The output that a parameter of type `T` stands for, if it is a collector.
pub fn outputOf(comptime T: type) ?Output {
    const is_collector = @typeInfo(T) == .@"struct" and @hasDecl(T, "output") and
        @TypeOf(T.output) == Output;
    return if (is_collector) T.output else null;
}
