/**
 * Classes of {@code java.util} that TeaVM lacks or has only in part. It looks for them here, with a
 * T before their names, and takes these before its own.
 */
package org.teavm.classlib.java.util;
