//! A named state that is one value.

const manifest = @import("../manifest.zig");
const values = @import("../value.zig");
const Store = @import("Store.zig");

/// A value for each key, which the host stores as `name` and gives only when it is asked for.
pub fn ValueState(comptime name: []const u8, comptime T: type) type {
    return OwnedValueState(name, T, .own);
}

fn OwnedValueState(comptime name: []const u8, comptime T: type, comptime owner: Store.Owner) type {
    return struct {
        store: Store,

        pub const wasmill_state: manifest.NamedState = .{ .name = name, .kind = .value, .type = values.stateTypeOf(T) };
        pub const Value = T;
        /// In `merge`, the same state of the other accumulator. It can only be read.
        pub const Other = OwnedValueState(name, T, .other);

        /// A copy of the value, in the arena.
        pub fn get(state: @This()) !?T {
            return state.store.get(T, "");
        }

        pub fn set(state: @This(), value: T) void {
            state.store.put(owner, "", value);
        }

        pub fn clear(state: @This()) void {
            _ = state.store.write(owner, .clear, &.{});
        }
    };
}
