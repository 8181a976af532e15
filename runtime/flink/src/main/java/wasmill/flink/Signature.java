package wasmill.flink;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/**
 * A function's entry in its module's manifest.
 *
 * @param outputs the types of the main output and then the named ones, as a reply's tags count them
 * @param state the type of what is kept for each key, or null
 */
record Signature(
    String name,
    String kind,
    ValueType input,
    List<ValueType> outputs,
    List<String> outputNames,
    ValueType state,
    long stateVersion,
    List<Long> migratesFrom,
    boolean merge)
    implements Serializable {

  static Signature parse(JsonNode json) {
    String kind = json.get("kind").asText();
    List<ValueType> outputs = new ArrayList<>(List.of(type(json.get("output"))));
    List<String> outputNames = new ArrayList<>();
    for (JsonNode output : json.path("outputs")) {
      outputs.add(type(output.get("type")));
      outputNames.add(output.get("name").asText());
    }
    List<Long> migratesFrom = new ArrayList<>();
    json.path("migrates_from").forEach(version -> migratesFrom.add(version.asLong()));
    boolean isReduce = kind.equals("reduce");
    return new Signature(
        json.get("name").asText(),
        kind,
        type(json.get("input")),
        outputs,
        outputNames,
        type(json.get(isReduce ? "output" : "state")),
        json.get("state_version").asLong(),
        migratesFrom,
        isReduce || json.get("merge").asBoolean());
  }

  private static ValueType type(JsonNode name) {
    return name == null ? null : ValueType.parse(name.asText());
  }
}
