/**
 * Turns a project's classes into a module: it reflects on them for the functions and their types,
 * has TeaVM translate them to C, and compiles that with Zig. It runs on the JVM, inside Maven.
 */
package wasmill.udf.compiler;
