package wasmill.flink;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.Serializable;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonProcessingException;
import org.apache.flink.util.OutputTag;

/** One function of a module, with its config. It is immutable. {@link Wasm} runs it. */
public final class WasmFunction implements Serializable {
  private static final long serialVersionUID = 1L;

  final WasmModule module;
  final Signature signature;
  final String config;
  final boolean errorInput;

  WasmFunction(WasmModule module, Signature signature, String config, boolean errorInput) {
    this.module = module;
    this.signature = signature;
    this.config = config;
    this.errorInput = errorInput;
  }

  /**
   * The same function with this config for its {@code open}.
   *
   * @throws IllegalArgumentException if {@code json} is no JSON object
   */
  public WasmFunction withConfig(String json) {
    try {
      checkArgument(Json.MAPPER.readTree(json).isObject(), "the config must be a JSON object");
    } catch (JsonProcessingException e) {
      throw new IllegalArgumentException("the config is not JSON: " + e.getOriginalMessage());
    }
    return new WasmFunction(module, signature, json, errorInput);
  }

  /** The same function, with errors that show its records and keys (the default) or hide them. */
  public WasmFunction withErrorInput(boolean shown) {
    return new WasmFunction(module, signature, config, shown);
  }

  /** The type of the values that it reads. */
  public ValueType inputType() {
    return signature.input();
  }

  /** The type of its main output. */
  public ValueType outputType() {
    return signature.outputs().get(0);
  }

  /**
   * The type of a named output.
   *
   * @throws WasmException if it has none of this name
   */
  public ValueType outputType(String name) {
    return signature.outputs().get(1 + indexOf(name));
  }

  /**
   * A named output, for {@code getSideOutput}.
   *
   * @throws WasmException if it has none of this name
   */
  public OutputTag<WasmRecord> output(String name) {
    return new OutputTag<>(signature.outputNames().get(indexOf(name)), WasmRecord.TYPE);
  }

  private int indexOf(String output) {
    var names = signature.outputNames();
    if (!names.contains(output)) {
      String has = names.isEmpty() ? "none" : String.join(", ", names);
      throw new WasmException("`%s` has no output `%s`; it has: %s".formatted(this, output, has));
    }
    return names.indexOf(output);
  }

  /** Why it cannot be given this record, or null if it can. */
  String flawOf(WasmRecord record, int maxRecord) {
    if (!record.type.readableAs(signature.input())) {
      return "the value is %s, and `%s` reads %s".formatted(record.type, this, signature.input());
    }
    return record.payload() > maxRecord
        ? "the record is larger than the `max_record` limit of " + maxRecord + " bytes"
        : null;
  }

  /** {@code MODULE.FUNCTION}. */
  @Override
  public String toString() {
    return module.name + "." + signature.name();
  }
}
