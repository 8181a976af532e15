//! A message for an error, which in Zig carries only a name.

const host = @import("host.zig");

var line: host.Line = undefined;
var message: ?[]const u8 = null;

/// Return this to fail the record in hand with a message in place of an error's name.
pub fn fail(comptime format: []const u8, args: anytype) error{WasmillFailed} {
    @branchHint(.cold);
    message = host.print(&line, format, args);
    return error.WasmillFailed;
}

/// The text to report for `err`. It is valid until the next `fail`.
pub fn reason(err: anyerror) []const u8 {
    defer message = null;
    return if (err == error.WasmillFailed) message orelse @errorName(err) else @errorName(err);
}
