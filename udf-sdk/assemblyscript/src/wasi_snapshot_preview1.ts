// WASI's imports. asc takes the name of their module from this file's.

export declare function clock_time_get(clock: i32, precision: i64, time: usize): i32;
export declare function random_get(buffer: usize, length: i32): i32;
