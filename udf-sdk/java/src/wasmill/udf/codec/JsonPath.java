package wasmill.udf.codec;

/** The place in a document that is being read or written, for error messages. */
final class JsonPath {
  private static final int MAX_DEPTH = 128;

  private final String[] names = new String[MAX_DEPTH];
  private final int[] counts = new int[MAX_DEPTH];
  private int depth;

  void reset() {
    depth = 0;
  }

  void push() {
    if (depth == MAX_DEPTH) {
      throw new DataException("the JSON is nested more than " + MAX_DEPTH + " deep");
    }
    names[depth] = null;
    counts[depth++] = 0;
  }

  void pop() {
    depth--;
  }

  /** Whether the innermost array or object has had no item or member yet. */
  boolean isAtStart() {
    return counts[depth - 1] == 0;
  }

  /** Moves on to a member, or with null to the next item. */
  void advance(String name) {
    names[depth - 1] = name;
    counts[depth - 1]++;
  }

  DataException error(String problem) {
    StringBuilder path = new StringBuilder();
    for (int i = 0; i < depth && counts[i] > 0; i++) {
      if (names[i] == null) {
        path.append('[').append(counts[i] - 1).append(']');
      } else {
        path.append(i > 0 ? "." : "").append(names[i]);
      }
    }
    return new DataException(path.length() == 0 ? problem : "`" + path + "`: " + problem);
  }
}
