//! What a module tells the host of its functions. The fields are the JSON's members.

pub const ValueType = enum { text, json, i64, f64, bytes };

pub const Output = struct { name: []const u8, type: ValueType };

pub const NamedState = struct {
    name: []const u8,
    kind: enum { value, list, map },
    key: ?ValueType = null,
    type: ValueType,
    migrates: bool = false,
};

pub const Function = struct {
    name: []const u8 = "",
    kind: Kind,
    input: ValueType,
    inputs: []const ValueType = &.{},
    output: ValueType,
    outputs: []const Output = &.{},
    state: ?ValueType = null,
    states: []const NamedState = &.{},
    state_version: u32 = 1,
    migrates_from: []const u32 = &.{},
    associative: bool = false,
    merge: bool = false,
};

pub const Kind = enum { flat_map, reduce, aggregate, process };

pub const Module = struct { abi: u32 = 1, functions: []const Function };
