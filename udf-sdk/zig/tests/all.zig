test {
    _ = @import("flat_map_test.zig");
    _ = @import("fold_test.zig");
    _ = @import("json_test.zig");
    _ = @import("named_test.zig");
    _ = @import("process_test.zig");
}
