/**
 * DataStream operators that run WebAssembly functions in Wasmill's sandbox. Start at {@link
 * wasmill.flink.Wasm}; docs/reference/flink-java.md is the manual.
 */
package wasmill.flink;
