//! Wasmill functions in Zig. A module's root file looks like this:
//!
//!     pub const panic = wasmill.panic;
//!     pub const std_options = wasmill.std_options;
//!
//!     comptime {
//!         wasmill.exportFunctions(.{ .length = wasmill.map(length, .{}) });
//!     }
//!
//!     fn length(line: []const u8) !i64 {
//!         return if (line.len == 0) error.EmptyLine else line.len;
//!     }

const std = @import("std");

const host = @import("src/host.zig");

pub const exportFunctions = @import("src/exports.zig").exportFunctions;
pub const flatMap = @import("src/flat_map.zig").flatMap;
pub const map = @import("src/flat_map.zig").map;
pub const filter = @import("src/flat_map.zig").filter;
pub const reduce = @import("src/fold.zig").reduce;
pub const aggregate = @import("src/fold.zig").aggregate;
pub const process = @import("src/process.zig").process;

pub const Bytes = @import("src/value.zig").Bytes;
pub const Json = @import("src/value.zig").Json;
pub const Inputs = @import("src/inputs.zig").Inputs;

pub const Collector = @import("src/collector.zig").Collector;
pub const NamedCollector = @import("src/collector.zig").NamedCollector;
pub const Context = @import("src/Context.zig");
pub const Header = @import("src/attributes.zig").Header;
pub const Window = @import("src/attributes.zig").Window;
pub const Files = @import("src/setup.zig").Files;

pub const State = @import("src/state.zig").State;
pub const ValueState = @import("src/named/value.zig").ValueState;
pub const ListState = @import("src/named/list.zig").ListState;
pub const MapState = @import("src/named/map.zig").MapState;
pub const OldState = @import("src/migrate.zig").OldState;

pub const Clock = @import("src/timers.zig").Clock;
pub const Timer = @import("src/timers.zig").Timer;
pub const Timers = @import("src/timers.zig").Timers;

pub const fail = @import("src/failure.zig").fail;

/// Makes a panic's message the reason why its record failed.
pub const panic = std.debug.FullPanic(host.panic);

/// Sends `std.log` to the job's log. The host decides whether debug lines show.
pub const std_options: std.Options = .{ .log_level = .debug, .logFn = host.log };
