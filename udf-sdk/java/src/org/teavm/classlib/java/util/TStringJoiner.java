package org.teavm.classlib.java.util;

/** {@code java.util.StringJoiner}, which TeaVM lacks. */
public final class TStringJoiner {
  private final String delimiter;
  private final String prefix;
  private final String suffix;
  private String emptyValue;

  /** The elements with their delimiters, or null before the first. */
  private StringBuilder joined;

  public TStringJoiner(CharSequence delimiter) {
    this(delimiter, "", "");
  }

  public TStringJoiner(CharSequence delimiter, CharSequence prefix, CharSequence suffix) {
    this.delimiter = delimiter.toString();
    this.prefix = prefix.toString();
    this.suffix = suffix.toString();
    emptyValue = this.prefix + this.suffix;
  }

  public TStringJoiner setEmptyValue(CharSequence emptyValue) {
    this.emptyValue = emptyValue.toString();
    return this;
  }

  public TStringJoiner add(CharSequence element) {
    joined =
        (joined == null ? new StringBuilder() : joined.append(delimiter))
            .append(String.valueOf(element));
    return this;
  }

  public TStringJoiner merge(TStringJoiner other) {
    return other.joined == null ? this : add(other.joined.toString());
  }

  public int length() {
    return toString().length();
  }

  @Override
  public String toString() {
    return joined == null ? emptyValue : prefix + joined + suffix;
  }
}
