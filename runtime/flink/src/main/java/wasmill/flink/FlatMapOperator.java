package wasmill.flink;

import java.io.IOException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Runs a {@code flat_map} function for its outputs, or for the key that it picks. */
final class FlatMapOperator extends BatchingOperator {
  private static final long serialVersionUID = 1L;

  private final boolean picksKeys;
  private transient FlatMapper mapper;

  FlatMapOperator(WasmFunction function, boolean picksKeys) {
    super(function, function.errorInput);
    this.picksKeys = picksKeys;
  }

  @Override
  public void open() {
    FlatMapper.Use use = picksKeys ? this::rekey : FlatMapper.emitting(outputs);
    mapper = new FlatMapper(openGuest(), Abi.APPLY, outputs, this::flawOf, use);
  }

  @Override
  int budget() {
    return mapper.budget();
  }

  @Override
  void run(Batch batch) {
    mapper.run(batch);
  }

  private void rekey(Reply reply, boolean any, int input, WasmRecord record, long time) {
    int count = 0;
    WasmKey key = null;
    for (boolean more = any; more; more = reply.nextFor(input)) {
      if (reply.tag() == Abi.RECORD && count++ == 0) {
        key = reply.has(Abi.KEY) ? reply.key() : keyOf(reply.value());
      }
    }
    if (count != 1) {
      String why = "the key function gave " + count + " outputs, and must give one";
      outputs.fail(record, time, new Fault(why));
    } else if (key == null) {
      outputs.fail(record, time, new Fault("the key is null"));
    } else {
      outputs.emit(record.withKey(key), time);
    }
  }

  /** A value as text, a JSON string without its quotes, or null. */
  private WasmKey keyOf(byte[] value) {
    ValueType type = function.outputType();
    if (value == null || type == ValueType.TEXT || type == ValueType.BYTES) {
      return value == null ? null : new WasmKey(value);
    }
    String text = new WasmRecord(type, null, value, null).asText().strip();
    if (text.startsWith("\"")) {
      try {
        JsonNode string = Json.MAPPER.readTree(text);
        return WasmKey.of(string.asText());
      } catch (IOException tooLong) {
        return null;
      }
    }
    return text.equals("null") ? null : WasmKey.of(text);
  }
}
