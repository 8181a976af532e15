//! A function's outputs.

const attributes = @import("attributes.zig");
const Tag = @import("frame.zig").Tag;
const Output = @import("manifest.zig").Output;
const reply = @import("reply.zig");
const values = @import("value.zig");

/// What a record has beside its value. By default it inherits the input's key and timestamp.
pub const EmitOptions = struct {
    key: ?[]const u8 = null,
    /// In epoch milliseconds.
    time: ?i64 = null,
    /// If `key` is null, the record has no key.
    clear_key: bool = false,
    /// If `time` is null, the record has no timestamp.
    clear_time: bool = false,
    /// Headers are never inherited.
    headers: []const attributes.Header = &.{},
};

/// Takes the records that a function emits to its main output.
pub fn Collector(comptime T: type) type {
    return NamedCollector("", T);
}

/// Takes the records for the output that a job reads as `STEP.name`. Each is copied at once.
pub fn NamedCollector(comptime name: []const u8, comptime T: type) type {
    return struct {
        tag: Tag,

        pub const wasmill_output: Output = .{ .name = name, .type = values.typeOf(T) };

        pub inline fn emit(out: @This(), value: T) void {
            out.emitWith(.{}, value);
        }

        pub inline fn emitKeyed(out: @This(), key: []const u8, value: T) void {
            out.emitWith(.{ .key = key }, value);
        }

        pub inline fn emitWith(out: @This(), options: EmitOptions, value: T) void {
            var number: [8]u8 = undefined;
            reply.write(.{
                .tag = out.tag,
                .key = options.key,
                .time = options.time,
                .value = values.encode(value, &number),
                .attrs = if (options.headers.len == 0) "" else attributes.encodeHeaders(options.headers),
                .clear_key = options.clear_key,
                .clear_time = options.clear_time,
            });
        }
    };
}
