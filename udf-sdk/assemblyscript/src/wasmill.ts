// The host's imports. asc takes the name of their module from this file's.

export declare function log(level: i32, text: usize, length: i32): void;
export declare function fail(text: usize, length: i32): void;
export declare function state(request: usize, length: usize, out: usize, room: usize): usize;
