package wasmill.udf.codec;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * A record, a POJO or a data class as a JSON object.
 *
 * <p>The build numbers these types, and generates the bodies of the native methods.
 */
public final class ObjectCodec implements JsonCodec {
  /** Stands for a member that is left to its initializer. */
  private static final Object MISSING = new Object();

  private static final List<ObjectCodec> CODECS = new ArrayList<>();

  private final int type;
  private final boolean isConfig;
  private Member[] members;

  private ObjectCodec(int type, boolean isConfig) {
    this.type = type;
    this.isConfig = isConfig;
  }

  /** Types may contain themselves, so each has one codec, which gets its members on first use. */
  public static JsonCodec of(int type) {
    while (CODECS.size() <= type) {
      CODECS.add(new ObjectCodec(CODECS.size(), false));
    }
    return CODECS.get(type);
  }

  /** Reads a config, where an unknown member is likely a misspelled one. */
  public static JsonCodec config(int type) {
    return new ObjectCodec(type, true);
  }

  private static native Member[] members(int type);

  private static native Object create(int type, Object[] values);

  private static native Object[] values(int type, Object object);

  /** For {@link #create}: a member's value, or {@code initial} if it is missing. */
  public static Object orElse(Object value, Object initial) {
    return value == MISSING ? initial : value;
  }

  /** For {@link #create}: a bit for each missing member, as Kotlin's constructors take them. */
  public static int missingBits(Object[] values, int from, int to) {
    int bits = 0;
    for (int i = from; i < to; i++) {
      bits |= values[i] == MISSING ? 1 << i - from : 0;
    }
    return bits;
  }

  private Member[] members() {
    if (members == null) {
      members = members(type);
    }
    return members;
  }

  @Override
  public Object read(JsonReader in) {
    Member[] members = members();
    Object[] values = new Object[members.length];
    Arrays.fill(values, MISSING);
    in.begin(JsonReader.Token.OBJECT);
    for (String name = in.nextName(); name != null; name = in.nextName()) {
      int index = indexOf(name);
      if (index >= 0) {
        values[index] = members[index].codec().read(in);
      } else if (isConfig && members.length > 0) {
        throw in.error("no such key; there is " + names());
      } else {
        in.skipValue();
      }
    }
    for (int i = 0; i < members.length; i++) {
      if (values[i] == MISSING && !members[i].hasInitializer()) {
        values[i] = fallback(members[i], in);
      }
    }
    return create(type, values);
  }

  private static Object fallback(Member member, JsonReader in) {
    if (member.fallback() == null) {
      throw in.error("`" + member.name() + "` is missing");
    }
    byte[] json = Buffer.utf8(member.fallback());
    try {
      return new JsonReader().readDocument(member.codec(), json, 0, json.length);
    } catch (DataException e) {
      throw in.error("the @Default of `" + member.name() + "` is wrong: " + e.getMessage());
    }
  }

  private int indexOf(String name) {
    for (int i = 0; i < members.length; i++) {
      if (members[i].name().equals(name)) {
        return i;
      }
    }
    return -1;
  }

  private String names() {
    StringBuilder names = new StringBuilder();
    for (Member member : members) {
      names.append(names.length() == 0 ? "`" : ", `").append(member.name()).append('`');
    }
    return names.toString();
  }

  @Override
  public void write(Object object, JsonWriter out) {
    Member[] members = members();
    Object[] values = values(type, object);
    out.begin('{');
    for (int i = 0; i < members.length; i++) {
      out.member(members[i].name(), members[i].codec(), values[i]);
    }
    out.end('}');
  }
}
