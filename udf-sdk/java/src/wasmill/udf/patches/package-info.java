/** Makes TeaVM's class library behave like the JDK, where it does not. */
package wasmill.udf.patches;
