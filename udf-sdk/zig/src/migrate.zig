//! Rewrites the states of another version.

const std = @import("std");

const attributes = @import("attributes.zig");
const caller = @import("caller.zig");
const failure = @import("failure.zig");
const frames = @import("frame.zig");
const host = @import("host.zig");
const manifest = @import("manifest.zig");
const reply = @import("reply.zig");
const scratch = @import("scratch.zig");
const Signature = @import("Signature.zig");
const values = @import("value.zig");

pub const option_names: []const []const u8 = &.{ "state_version", "migrates_from", "migrate", "migrate_named" };

/// A state, or one value or item of a named state, as another version wrote it.
pub const OldState = struct {
    version: u32,
    bytes: []const u8,

    /// The state as the type that it had. The result is valid until the hook returns.
    pub fn read(old: OldState, comptime T: type) !T {
        _ = comptime values.stateTypeOf(T);
        return values.decode(T, scratch.allocator(), old.bytes, .state);
    }
};

/// The names of the states that have a hook in the option `migrate_named`.
fn namedHooks(comptime options: anytype) []const [:0]const u8 {
    if (!@hasField(@TypeOf(options), "migrate_named")) return &.{};
    return @typeInfo(@TypeOf(options.migrate_named)).@"struct".field_names;
}

/// Adds the parameters of the hooks in `options`. Call it after adding all other functions.
pub fn addHooks(comptime signature: *Signature, comptime options: anytype) void {
    const has_plain_hook = @hasField(@TypeOf(options), "migrate");
    if (has_plain_hook) addHook(signature, options.migrate);
    for (namedHooks(options)) |name| {
        if (signature.stateIndex(name) == null) {
            @compileError("`migrate_named`: the function has no state `" ++ name ++ "`");
        }
        addHook(signature, @field(options.migrate_named, name));
    }
    if ((has_plain_hook or namedHooks(options).len > 0) and !@hasField(@TypeOf(options), "migrates_from")) {
        @compileError("a migration needs the option `migrates_from`, with the versions that it reads");
    }
}

fn addHook(comptime signature: *Signature, comptime hook: anytype) void {
    signature.add("a migration", hook, 1, &.{});
    if (Signature.Param(hook, 0) != OldState) @compileError("a migration must take a wasmill.OldState first");
}

/// The migration of a function whose plain state is a `T`.
pub fn Migration(comptime T: type, comptime signature: Signature, comptime options: anytype) type {
    const Options = @TypeOf(options);
    const Caller = caller.Caller(signature, options);
    return struct {
        /// `function` with its versions and named states.
        pub fn describe(comptime function: manifest.Function) manifest.Function {
            var info = function;
            if (@hasField(Options, "state_version")) info.state_version = options.state_version;
            if (@hasField(Options, "migrates_from")) info.migrates_from = options.migrates_from;
            for (signature.states) |Named| {
                var named = Named.wasmill_state;
                named.migrates = @hasField(Options, "migrate_named") and
                    @hasField(@TypeOf(options.migrate_named), named.name);
                info.states = info.states ++ .{named};
            }
            return info;
        }

        pub fn run(input: []const u8) void {
            if (!@hasField(Options, "migrates_from")) host.trap("the function has no migration", .{});
            var version: u32 = 0;
            var rest: frames.Frames = .{ .rest = input };
            var index: u32 = 0;
            while (rest.next()) |frame| : (index += 1) switch (frame.tag) {
                .state_version => version = std.mem.readInt(u32, frame.value.?[0..4], .little),
                .state => {
                    reply.begin(index);
                    answer(frame, .{ .version = version, .bytes = frame.value orelse "" }) catch |err|
                        reply.fail(reply.len, err);
                    scratch.reset();
                },
                else => {},
            };
        }

        fn answer(frame: frames.Frame, old: OldState) !void {
            if (attributes.find(frame.attrs, .state_name)) |state_name| {
                inline for (comptime namedHooks(options)) |name| {
                    const Value = signature.states[comptime signature.stateIndex(name).?].Value;
                    const hook = @field(options.migrate_named, name);
                    if (std.mem.eql(u8, state_name, name)) return replace(Value, hook, frame, old);
                }
            } else if (@hasField(Options, "migrate")) {
                return replace(T, options.migrate, frame, old);
            } else {
                // Refuse the migration now, rather than fail every later record of this key.
                _ = old.read(T) catch |err| {
                    const cause = try scratch.allocator().dupe(u8, failure.reason(err));
                    return failure.fail("the state needs a `migrate` function: {s}", .{cause});
                };
            }
            reply.write(.{ .tag = .state, .value = old.bytes });
        }

        fn replace(comptime New: type, comptime hook: anytype, frame: frames.Frame, old: OldState) !void {
            if (Signature.Result(hook) != New) @compileError("the migration must return a " ++ @typeName(New));
            const new = try Caller.call(hook, .{old}, .fromFrame(frame), {});
            var number: [8]u8 = undefined;
            reply.write(.{ .tag = .state, .value = values.encode(new, &number) });
        }
    };
}
