package wasmill.udf.runtime;

import org.teavm.interop.Import;
import org.teavm.interop.Unmanaged;

/** The functions of native/exports.c. An array arrives there as the address of its bytes. */
@Unmanaged
public final class Host {
  private Host() {}

  @Import(name = "wasmill_log")
  public static native void log(int level, byte[] text, int length);

  @Import(name = "wasmill_fail")
  static native void fail(byte[] text, int length);

  @Import(name = "wasmill_state")
  static native int state(byte[] request, int length, byte[] answer, int room);

  @Import(name = "wasmill_set_cursor")
  static native void setCursor(int input);

  @Import(name = "wasmill_set_reply")
  static native void setReply(byte[] reply, int length);
}
