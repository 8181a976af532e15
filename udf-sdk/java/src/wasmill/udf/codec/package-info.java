/** Converts between Java objects and the ABI's value types. Functions do not use this directly. */
package wasmill.udf.codec;
