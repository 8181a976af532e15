package wasmill.udf.codec;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;

class JsonTest {
  private static final ObjectMapper JACKSON =
      new ObjectMapper()
          .enable(
              DeserializationFeature.FAIL_ON_TRAILING_TOKENS,
              DeserializationFeature.USE_LONG_FOR_INTS);
  private static final String SAMPLE =
      "{\"a\": [1, -20.5e+1, 0, true, false, null, {}], \"é\\n"
          + "\": {\"\\ud83e\\udd80\\u001f\": \"\\\"🦀\\/\"}}";
  private static final String INVALID = "not JSON";

  private static Object read(JsonCodec codec, String json) {
    // The brackets show up any read past the ends.
    byte[] bytes = ("[" + json + "]").getBytes(UTF_8);
    return new JsonReader().readDocument(codec, bytes, 1, bytes.length - 1);
  }

  private static String write(JsonCodec codec, Object value) {
    Buffer out = new Buffer();
    new JsonWriter().writeDocument(codec, value, out);
    return new String(out.toArray(), UTF_8);
  }

  private static Object orInvalid(Class<? extends Exception> refusal, Callable<Object> reader) {
    try {
      return reader.call();
    } catch (Exception e) {
      assertTrue(refusal.isInstance(e), e::toString);
      return INVALID;
    }
  }

  @Test
  void agreesWithJacksonOnDamagedDocuments() {
    Random random = new Random(1);
    JsonCodec any = AnyCodec.create();
    JsonCodec skip =
        JsonCodec.of(
            in -> {
              in.skipValue();
              return null;
            },
            null);
    String alphabet = "{}[]\",:\\ \t\n\0-+.0123eEutn/é";
    int valid = 0;
    for (int round = 0; round < 20_000; round++) {
      StringBuilder damaged = new StringBuilder(SAMPLE);
      for (int edits = random.nextInt(3); edits >= 0; edits--) {
        int at = random.nextInt(damaged.length());
        int letter = random.nextInt(alphabet.length());
        damaged.replace(
            at, at + random.nextInt(3), alphabet.substring(letter, letter + random.nextInt(2)));
      }
      String json = new String(damaged.toString().getBytes(UTF_8), UTF_8);
      Object expected = orInvalid(IOException.class, () -> JACKSON.readValue(json, Object.class));
      assertEquals(expected, orInvalid(DataException.class, () -> read(any, json)), json);
      assertEquals(
          expected == INVALID,
          orInvalid(DataException.class, () -> read(skip, json)) == INVALID,
          json);
      valid += expected == INVALID ? 0 : 1;
    }
    assertTrue(valid > 1000, "only " + valid + " were valid");
  }

  @Test
  void writesWhatJacksonReads() throws IOException {
    Object value = JACKSON.readValue(SAMPLE, Object.class);
    assertEquals(value, JACKSON.readValue(write(AnyCodec.create(), value), Object.class));
  }

  @Test
  void anErrorNamesItsPlace() {
    JsonCodec codec = JsonContainers.map(null, JsonContainers.list(JsonScalars.int32()));
    Map.of(
            "{\"a\":[1,\"2\"]}", "`a[1]`: expected a number, found a string",
            "{\"a\":[],\"b\":[2147483648]}",
                "`b[0]`: expected an integer of 32 bits, found `2147483648`",
            "{\"a\":null}", "`a`: expected an array, found null",
            "{\"a\":[1 2]}", "invalid JSON: expected `,` or `]` at byte 9")
        .forEach(
            (json, message) ->
                assertEquals(
                    message,
                    assertThrows(DataException.class, () -> read(codec, json)).getMessage()));
  }

  @Test
  void depthIsLimited() {
    assertThrows(DataException.class, () -> read(AnyCodec.create(), "[".repeat(100_000)));
    List<Object> cycle = new ArrayList<>();
    cycle.add(cycle);
    assertThrows(DataException.class, () -> write(AnyCodec.create(), cycle));
  }

  @Test
  void textIsUtf8() {
    Random random = new Random(2);
    for (int round = 0; round < 2000; round++) {
      int[] codePoints =
          random
              .ints(6, 0, Character.MAX_CODE_POINT + 1)
              .map(it -> it >> random.nextInt(20))
              .toArray();
      String text = new String(codePoints, 0, codePoints.length);
      byte[] bytes = text.getBytes(UTF_8);
      assertArrayEquals(bytes, Buffer.utf8(text));
      assertEquals(new String(bytes, UTF_8), Bytes.getText(bytes, 0, bytes.length));

      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      assertEquals(
          new String(bytes, UTF_8).replace("\ufffd", ""),
          Bytes.getText(bytes, 0, bytes.length).replace("\ufffd", ""));
    }
  }
}
