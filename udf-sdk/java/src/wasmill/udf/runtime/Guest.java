package wasmill.udf.runtime;

import org.teavm.interop.Export;
import wasmill.udf.codec.Buffer;

/** Where the module's exports arrive. An instance runs one function. */
public final class Guest {
  private static byte[] input;
  private static Runner runner;

  private Guest() {}

  /** TeaVM puts the static initializers here. */
  public static void main(String[] args) {}

  /** The build generates this. */
  private static native Runner createRunner(int function);

  /** The generated code calls this for an exception that leaves a static initializer. */
  public static void failInitializer(Throwable error) {
    String place = Traceback.of(error).replace("\n", ", ");
    byte[] reason = Buffer.utf8("a static initializer threw " + error + ", at " + place);
    Host.fail(reason, reason.length);
  }

  @Export(name = "wasmill_java_buffer")
  public static byte[] buffer(int length) {
    input = null; // Lets the collector reuse its room.
    input = new byte[length];
    return input;
  }

  @Export(name = "wasmill_java_call")
  public static void call(int function, int op, int length) {
    if (op == Abi.OPEN) {
      runner = createRunner(function);
    }
    Reply reply = runner.call(op, input, length);
    Host.setReply(reply.array(), reply.size());
  }
}
