/** The guest's side of Wasmill's record ABI. Functions do not use this directly. */
package wasmill.udf.runtime;
