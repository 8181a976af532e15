package wasmill.udf.codec;

/** A strict pull parser for JSON in UTF-8. */
public final class JsonReader {
  /** What the next value is. */
  enum Token {
    OBJECT("an object"),
    ARRAY("an array"),
    STRING("a string"),
    NUMBER("a number"),
    BOOLEAN("a boolean"),
    NULL("null");

    private final String description;

    Token(String description) {
      this.description = description;
    }
  }

  private final JsonPath path = new JsonPath();
  private byte[] bytes;
  private int start;
  private int at;
  private int end;

  public Object readDocument(JsonCodec codec, byte[] bytes, int from, int to) {
    this.bytes = bytes;
    start = from;
    at = from;
    end = to;
    path.reset();
    Object value = codec.read(this);
    skipSpace();
    if (at < end) {
      throw syntaxError("the end");
    }
    return value;
  }

  Token peek() {
    skipSpace();
    return switch (current()) {
      case '{' -> Token.OBJECT;
      case '[' -> Token.ARRAY;
      case '"' -> Token.STRING;
      case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9' -> Token.NUMBER;
      case 't' -> literal("true", Token.BOOLEAN);
      case 'f' -> literal("false", Token.BOOLEAN);
      case 'n' -> literal("null", Token.NULL);
      default -> throw syntaxError("a value");
    };
  }

  /** Reads a null if that is the next value. */
  boolean takeNull() {
    boolean isNull = peek() == Token.NULL;
    at += isNull ? "null".length() : 0;
    return isNull;
  }

  boolean readBoolean() {
    require(Token.BOOLEAN);
    boolean value = current() == 't';
    at += (value ? "true" : "false").length();
    return value;
  }

  /** Returns a number as it is written. */
  String readNumber() {
    require(Token.NUMBER);
    int from = at;
    take('-');
    if (!take('0')) {
      skipDigits();
    }
    if (take('.')) {
      skipDigits();
    }
    if (take('e') || take('E')) {
      if (!take('+')) {
        take('-');
      }
      skipDigits();
    }
    return Bytes.getText(bytes, from, at);
  }

  String readString() {
    require(Token.STRING);
    at++;
    String text = readUnescaped();
    if (take('"')) {
      return text;
    }
    StringBuilder builder = new StringBuilder(text);
    while (take('\\')) {
      builder.append(readEscape()).append(readUnescaped());
    }
    expect('"');
    return builder.toString();
  }

  /** Enters an array or an object. */
  void begin(Token token) {
    require(token);
    at++;
    path.push();
  }

  /** Moves to the array's next item, or leaves the array and returns false. */
  boolean nextItem() {
    if (!hasMore(']')) {
      return false;
    }
    path.advance(null);
    return true;
  }

  /** Returns the name of the object's next member, or leaves the object and returns null. */
  String nextName() {
    if (!hasMore('}')) {
      return null;
    }
    skipSpace();
    if (current() != '"') {
      throw syntaxError("a member's name");
    }
    String name = readString();
    skipSpace();
    expect(':');
    path.advance(name);
    return name;
  }

  void skipValue() {
    switch (peek()) {
      case OBJECT -> {
        for (begin(Token.OBJECT); nextName() != null; ) {
          skipValue();
        }
      }
      case ARRAY -> {
        for (begin(Token.ARRAY); nextItem(); ) {
          skipValue();
        }
      }
      case STRING -> readString();
      case NUMBER -> readNumber();
      case BOOLEAN -> readBoolean();
      case NULL -> takeNull();
    }
  }

  /** An error that names the member at hand. */
  DataException error(String problem) {
    return path.error(problem);
  }

  private boolean hasMore(char closer) {
    skipSpace();
    if (take(closer)) {
      path.pop();
      return false;
    }
    if (!path.isAtStart() && !take(',')) {
      throw syntaxError("`,` or `" + closer + "`");
    }
    return true;
  }

  private String readUnescaped() {
    int from = at;
    for (int next = current(); next >= ' ' && next != '"' && next != '\\'; next = current()) {
      at++;
    }
    return Bytes.getText(bytes, from, at);
  }

  private char readEscape() {
    if (take('u')) {
      int code = 0;
      for (int i = 0; i < 4; i++, at++) {
        int digit = "0123456789abcdefABCDEF".indexOf(current());
        if (digit < 0) {
          throw syntaxError("a hexadecimal digit");
        }
        code = code << 4 | (digit < 16 ? digit : digit - 6);
      }
      return (char) code;
    }
    int index = "\"\\/bfnrt".indexOf(current());
    if (index < 0) {
      throw syntaxError("an escape");
    }
    at++;
    return "\"\\/\b\f\n\r\t".charAt(index);
  }

  private Token literal(String word, Token token) {
    for (int i = 0; i < word.length(); i++) {
      if (at + i == end || bytes[at + i] != word.charAt(i)) {
        throw syntaxError("a value");
      }
    }
    return token;
  }

  private void require(Token wanted) {
    Token found = peek();
    if (found != wanted) {
      throw error("expected " + wanted.description + ", found " + found.description);
    }
  }

  private void skipDigits() {
    int from = at;
    while (current() >= '0' && current() <= '9') {
      at++;
    }
    if (at == from) {
      throw syntaxError("a digit");
    }
  }

  private void skipSpace() {
    for (int next = current();
        next == ' ' || next == '\n' || next == '\r' || next == '\t';
        next = current()) {
      at++;
    }
  }

  private void expect(char wanted) {
    if (!take(wanted)) {
      throw syntaxError("`" + wanted + "`");
    }
  }

  private boolean take(char wanted) {
    boolean found = current() == wanted;
    at += found ? 1 : 0;
    return found;
  }

  /** The byte at hand, or at the end 0, which JSON has nowhere. */
  private int current() {
    return at < end ? bytes[at] & 0xff : 0;
  }

  private DataException syntaxError(String expected) {
    return new DataException("invalid JSON: expected " + expected + " at byte " + (at - start + 1));
  }
}
