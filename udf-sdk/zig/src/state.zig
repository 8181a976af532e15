//! The one value that the host keeps for each key.

const std = @import("std");

const failure = @import("failure.zig");
const host = @import("host.zig");
const scratch = @import("scratch.zig");
const values = @import("value.zig");

/// The current key's state, which a `process` function takes as a `*State(T)`.
pub fn State(comptime T: type) type {
    return struct {
        value: ?T = null,
        /// Whether the event in hand has written it.
        written: bool = false,

        pub const StateOf = T;

        /// The value to read, if the key has one.
        pub fn get(state: *const @This()) ?T {
            return state.value;
        }

        /// The value to change in place, which starts as `initial` if the key has none. It may
        /// point to the arena, the record or a constant, but not to the stack.
        pub fn getOrInit(state: *@This(), initial: T) *T {
            if (state.value == null) state.value = initial;
            state.written = true;
            return &state.value.?;
        }

        /// Replaces the value with a copy of `value` and of all that it points to.
        pub fn set(state: *@This(), value: T) void {
            state.* = .{ .value = clone(value), .written = true };
        }

        /// Removes the value and returns it.
        pub fn take(state: *@This()) ?T {
            defer state.clear();
            return state.value;
        }

        /// Removes the value. A key with no value and no timer takes no memory.
        pub fn clear(state: *@This()) void {
            if (state.value != null) state.* = .{ .written = true };
        }

        fn clone(value: T) T {
            if (comptime !values.hasPointers(T)) return value;
            var number: [8]u8 = undefined;
            return values.decode(T, scratch.allocator(), values.encode(value, &number), .state) catch |err|
                host.trap("{s}", .{failure.reason(err)});
        }
    };
}

/// A key's state during a run. It stays decoded from one event to the next, in the arena.
pub fn RunState(comptime T: type) type {
    return struct {
        /// The state as it was last given or saved.
        encoded: ?[]const u8 = null,
        decoded: State(T) = .{},
        is_decoded: bool = false,
        /// The arena's capacity past which most of it is taken to be garbage.
        arena_limit: usize = 0,

        const Self = @This();
        const uses_arena = values.hasPointers(T);

        /// Turns to the state `encoded`, which must last for the call.
        pub inline fn start(run: *Self, encoded: ?[]const u8) void {
            run.encoded = encoded;
            run.revert();
        }

        pub inline fn load(run: *Self) !*State(T) {
            if (!run.is_decoded) {
                run.decoded = .{};
                if (run.encoded) |bytes| {
                    run.decoded.value = try values.decode(T, scratch.allocator(), bytes, .state);
                }
                run.is_decoded = true;
                if (uses_arena) run.arena_limit = scratch.capacity() *| 3 +| (1 << 20);
            }
            return &run.decoded;
        }

        /// Encodes the state. The result is valid until the next `save`.
        pub inline fn save(run: *Self) ?[]const u8 {
            if (run.is_decoded) {
                const bytes = values.encode(run.decoded.value, &saved_number);
                run.encoded = if (T == i64 or T == f64) bytes else keep(bytes);
            }
            return run.encoded;
        }

        /// Goes back to the state that was last given or saved, and frees the arena.
        pub inline fn revert(run: *Self) void {
            run.is_decoded = false;
            scratch.reset();
        }

        /// Frees what an event has allocated. A state with pointers may refer to any of that, so
        /// it is left to pile up for a while, and then the state is encoded to let go of it.
        pub inline fn endEvent(run: *Self) void {
            if (!uses_arena or !run.is_decoded) return scratch.reset();
            if (scratch.capacity() <= run.arena_limit) return;
            _ = run.save();
            run.revert();
        }
    };
}

var saved_number: [8]u8 = undefined;
var saved: std.ArrayList(u8) = .empty;

fn keep(bytes: ?[]const u8) ?[]const u8 {
    saved.clearRetainingCapacity();
    saved.appendSlice(host.allocator, bytes orelse return null) catch host.outOfMemory();
    return saved.items;
}
