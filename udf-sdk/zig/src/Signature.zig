//! What a function and its hooks ask for, as read from their parameters' types at compile time.

const std = @import("std");

const Context = @import("Context.zig");
const manifest = @import("manifest.zig");
const Timers = @import("timers.zig").Timers;
const values = @import("value.zig");

const Signature = @This();

/// What its `*const T` parameter points to.
Config: ?type = null,
/// The `T` of its `*State(T)`.
State: ?type = null,
main_output: ?manifest.ValueType = null,
outputs: []const manifest.Output = &.{},
/// The types of its named states, such as `ListState("items", i64)`.
states: []const type = &.{},
takes_timers: bool = false,

/// What a parameter stands for. Any function may take the first four.
pub const Role = enum {
    arena,
    io,
    context,
    config,
    collector,
    state,
    timers,
    named_state,
    other_state,

    pub fn of(comptime T: type) ?Role {
        if (T == std.mem.Allocator) return .arena;
        if (T == std.Io) return .io;
        if (T == Context) return .context;
        if (T == Timers) return .timers;
        if (values.declares(T, "wasmill_output")) return .collector;
        if (values.declares(T, "wasmill_state")) return if (T == T.Other) .other_state else .named_state;
        if (@typeInfo(T) != .pointer) return null;
        const Child = @typeInfo(T).pointer.child;
        if (values.declares(Child, "StateOf")) return if (T == *Child) .state else null;
        return if (T == *const Child and (of(Child) orelse .config) == .config) .config else null;
    }
};

/// Adds the parameters of `function` that follow its first `leading`. Of the roles that not every
/// function may take, it may take `allowed`. `what` names it in a compile error.
pub fn add(
    comptime signature: *Signature,
    comptime what: []const u8,
    comptime function: anytype,
    comptime leading: usize,
    comptime allowed: []const Role,
) void {
    @setEvalBranchQuota(1_000_000); // all of a module's functions share one
    const info = @typeInfo(@TypeOf(function)).@"fn";
    if (info.is_generic) @compileError(what ++ " cannot be generic");
    if (info.param_types.len < leading) @compileError(what ++ " lacks a parameter for its value");
    for (info.param_types[leading..]) |param| {
        const T = param.?;
        const role = Role.of(T) orelse @compileError("Wasmill cannot supply a " ++ @typeName(T) ++
            ": take a config as *const T, the key's state as *wasmill.State(T), and the SDK's other types by value");
        if (std.mem.findScalar(Role, allowed ++ .{ .arena, .io, .context, .config }, role) == null) {
            @compileError(what ++ " cannot take a " ++ @typeName(T));
        }
        switch (role) {
            .arena, .io, .context => {},
            .config => setOnce(&signature.Config, std.meta.Child(T), "config"),
            .state => setOnce(&signature.State, std.meta.Child(T).StateOf, "plain state"),
            .timers => signature.takes_timers = true,
            .collector => signature.addOutput(T.wasmill_output),
            .named_state, .other_state => signature.addState(T),
        }
    }
}

fn setOnce(comptime slot: *?type, comptime T: type, comptime what: []const u8) void {
    if ((slot.* orelse T) != T) {
        @compileError("a function has one " ++ what ++ ", but this takes both " ++
            @typeName(slot.*.?) ++ " and " ++ @typeName(T));
    }
    slot.* = T;
}

fn addOutput(comptime signature: *Signature, comptime output: manifest.Output) void {
    if (output.name.len == 0) {
        if ((signature.main_output orelse output.type) != output.type) {
            @compileError("the main output has two types: make one a wasmill.NamedCollector");
        }
        signature.main_output = output.type;
    } else if (signature.outputIndex(output.name)) |index| {
        if (signature.outputs[index].type != output.type) {
            @compileError("the output `" ++ output.name ++ "` has two types");
        }
    } else {
        signature.outputs = signature.outputs ++ .{output};
    }
}

fn addState(comptime signature: *Signature, comptime T: type) void {
    const name = T.wasmill_state.name;
    if (signature.stateIndex(name)) |index| {
        if (signature.states[index].Other != T.Other) @compileError("the state `" ++ name ++ "` has two types");
    } else {
        signature.states = signature.states ++ .{T};
    }
}

pub fn outputIndex(comptime signature: Signature, comptime name: []const u8) ?usize {
    return for (signature.outputs, 0..) |output, i| {
        if (std.mem.eql(u8, output.name, name)) break i;
    } else null;
}

pub fn stateIndex(comptime signature: Signature, comptime name: []const u8) ?usize {
    return for (signature.states, 0..) |T, i| {
        if (std.mem.eql(u8, T.wasmill_state.name, name)) break i;
    } else null;
}

/// The type of parameter `index` of `function`.
pub fn Param(comptime function: anytype, comptime index: usize) type {
    return @typeInfo(@TypeOf(function)).@"fn".param_types[index].?;
}

/// What `function` returns when it succeeds.
pub fn Result(comptime function: anytype) type {
    const T = @typeInfo(@TypeOf(function)).@"fn".return_type.?;
    return if (@typeInfo(T) == .error_union) @typeInfo(T).error_union.payload else T;
}

pub fn expectVoid(comptime what: []const u8, comptime function: anytype) void {
    if (Result(function) != void) @compileError(what ++ " must return void or !void");
}
