package wasmill.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ArrayNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * Describes a step's failed records, in the JSON of docs/reference/sandbox.md.
 *
 * @param function the step's function, or null
 */
record Reporter(String step, WasmFunction function, boolean showInput) {
  private static final int EXCERPT = 500;
  private static final Pattern CONTROL = Pattern.compile("[\\p{Cc}\\u2028-\\u202e\\u2066-\\u2069]");

  WasmRecord report(WasmRecord record, long time, Fault fault) {
    boolean isNumber = record.value != null && record.type.isNumber();
    byte[] value = isNumber ? record.asText().getBytes(UTF_8) : record.value;
    ObjectNode json = Json.object().put("step", step);
    json.put("error", hide(fault.message(), value, record.key));
    if (showInput && value != null && WasmRecord.isUtf8(value)) {
      json.put("input", new String(value, UTF_8));
    } else if (showInput && value != null) {
      json.put("input_base64", Base64.getEncoder().encodeToString(value));
    }
    if (showInput && record.key != null) {
      json.put("key", record.key.toString());
    }
    if (time != Abi.NO_TIME) {
      json.put("time", time);
    }
    Attributes.Position at = Attributes.position(record.attributes);
    if (at != null && at.partition() == Attributes.NO_PARTITION) {
      json.putObject("position").put("source", at.origin()).put("line", at.offset());
    } else if (at != null) {
      ObjectNode position = json.putObject("position").put("topic", at.origin());
      position.put("partition", at.partition()).put("offset", at.offset());
    }
    if (function != null) {
      json.put("module", function.module.name).put("function", function.signature.name());
    }
    if (!fault.backtrace().isEmpty()) {
      ArrayNode backtrace = json.putArray("backtrace");
      fault.backtrace().forEach(frame -> backtrace.add(hide(frame, value, record.key)));
    }
    return WasmRecord.ofJson(json.toString());
  }

  private String hide(String text, byte[] value, WasmKey key) {
    if (showInput) {
      return text;
    }
    Native.load();
    byte[] hidden = text.getBytes(UTF_8);
    hidden = value == null ? hidden : Native.redact(hidden, value);
    return new String(key == null ? hidden : Native.redact(hidden, key.bytes), UTF_8);
  }

  /** The end of a job in which nothing reads this error. */
  static WasmException failure(WasmRecord error) {
    JsonNode json = Json.parse(error.value);
    var text = new StringBuilder("step `" + json.get("step").asText() + "` failed on a record: ");
    text.append(escape(json.get("error").asText()));
    JsonNode at = json.path("position");
    String position =
        at.has("topic")
            ? "topic %s, partition %s, offset %s"
                .formatted(at.get("topic").asText(), at.get("partition"), at.get("offset"))
            : at.path("source").asText() + ":" + at.path("line");
    for (var row :
        List.of(
            List.of(
                "function",
                "function:",
                json.path("module").asText() + "." + json.path("function").asText()),
            List.of("position", "position:", position),
            List.of("key", "key:", json.path("key").asText()),
            List.of("input", "record:", json.path("input").asText()),
            List.of("input_base64", "base64:", json.path("input_base64").asText()))) {
      if (json.has(row.get(0))) {
        text.append("\n  %-10s%s".formatted(row.get(1), escape(excerpt(row.get(2)))));
      }
    }
    text.append(json.has("backtrace") ? "\n  backtrace:" : "");
    json.path("backtrace").forEach(frame -> text.append("\n    ").append(frame.asText()));
    text.append("\nhelp: to set such records aside and go on, read the step's `errors` output");
    return new WasmException.Permanent(text.toString());
  }

  private static String excerpt(String text) {
    return text.length() > EXCERPT ? text.substring(0, EXCERPT) + "…" : text;
  }

  /** Spells out control characters, so that a guest cannot forge a line of Flink's log. */
  static String escape(String text) {
    return CONTROL
        .matcher(text)
        .replaceAll(
            it -> Matcher.quoteReplacement("\\u{%x}".formatted((int) it.group().charAt(0))));
  }
}
