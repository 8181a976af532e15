package wasmill.flink;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Why a record failed. */
record Fault(String message, List<String> backtrace) {
  Fault(String message) {
    this(message, List.of());
  }

  static Fault parse(byte[] json) {
    JsonNode fault = Json.parse(json);
    List<String> backtrace = new ArrayList<>();
    fault.get("backtrace").forEach(frame -> backtrace.add(frame.asText()));
    return new Fault(fault.get("message").asText(), backtrace);
  }
}
