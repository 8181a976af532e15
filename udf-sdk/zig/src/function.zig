//! One function of a module.

const std = @import("std");

const Op = @import("frame.zig").Op;
const Output = @import("collector.zig").Output;

pub const Function = struct {
    kind: enum { flat_map, reduce },
    input: []const u8,
    output: []const u8,
    outputs: []const Output = &.{},
    associative: bool = false,
    open: *const fn (input: []const u8) anyerror!void,
    run: *const fn (op: Op, input: []const u8) void,

    /// Its entry in the manifest.
    pub fn describe(comptime function: Function, comptime name: []const u8) []const u8 {
        var outputs: []const u8 = "";
        for (function.outputs, 0..) |output, i| outputs = outputs ++ std.fmt.comptimePrint(
            \\{s}{{"name":"{s}","type":"{s}"}}
        , .{ if (i == 0) "" else ",", output.name, output.type_name });
        return std.fmt.comptimePrint(
            \\{{"name":"{s}","kind":"{t}","input":"{s}","output":"{s}","outputs":[{s}],"associative":{}}}
        , .{ name, function.kind, function.input, function.output, outputs, function.associative });
    }
};
