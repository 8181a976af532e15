/**
 * Functions for Wasmill, in the shape of Flink's DataStream API.
 *
 * <p>Each concrete class of a project that implements {@link wasmill.udf.UserFunction} becomes a
 * function of its module. The packages below this one are the SDK's own.
 */
package wasmill.udf;
