/**
 * DataStream operators that run WebAssembly functions in Wasmill's sandbox. Start at {@link
 * wasmill.flink.Wasm}; docs/flink-java.md is the manual.
 */
package wasmill.flink;
