package wasmill.udf.codec;

/** Writes JSON without white space. */
public final class JsonWriter {
  private final JsonPath path = new JsonPath();
  private Buffer out;

  public void writeDocument(JsonCodec codec, Object value, Buffer out) {
    this.out = out;
    path.reset();
    write(codec, value);
  }

  void write(JsonCodec codec, Object value) {
    if (value == null && !codec.isNullable()) {
      throw error("cannot write null");
    }
    codec.write(value, this);
  }

  /** Writes a number, a boolean or null. */
  void literal(Object value) {
    out.putText(String.valueOf(value));
  }

  void string(String text) {
    out.putByte('"');
    int from = 0;
    for (int i = 0; i < text.length(); i++) {
      char next = text.charAt(i);
      if (next < ' ' || next == '"' || next == '\\') {
        out.putText(text, from, i);
        escape(next);
        from = i + 1;
      }
    }
    out.putText(text, from, text.length());
    out.putByte('"');
  }

  private void escape(char special) {
    out.putByte('\\');
    int index = "\"\\\b\f\n\r\t".indexOf(special);
    if (index >= 0) {
      out.putByte("\"\\bfnrt".charAt(index));
    } else {
      out.putText(special < 0x10 ? "u000" : "u001");
      out.putByte(Character.forDigit(special & 0xf, 16));
    }
  }

  void begin(char bracket) {
    out.putByte(bracket);
    path.push();
  }

  void end(char bracket) {
    out.putByte(bracket);
    path.pop();
  }

  void item(JsonCodec codec, Object value) {
    advance(null);
    write(codec, value);
  }

  void member(String name, JsonCodec codec, Object value) {
    advance(name);
    string(name);
    out.putByte(':');
    write(codec, value);
  }

  private void advance(String name) {
    if (!path.isAtStart()) {
      out.putByte(',');
    }
    path.advance(name);
  }

  /** An error that names the member at hand. */
  DataException error(String problem) {
    return path.error(problem);
  }
}
