package wasmill.udf.runtime;

import java.util.Objects;
import wasmill.udf.Collector;
import wasmill.udf.Metadata;
import wasmill.udf.codec.Codec;

/** The main output or a side output. */
final class Output implements Collector<Object> {
  private final Reply reply;
  private final int tag;
  private final Codec codec;

  Output(Reply reply, int tag, Codec codec) {
    this.reply = reply;
    this.tag = tag;
    this.codec = codec;
  }

  @Override
  public void collect(Object value) {
    reply.record(tag, (String) null, codec, value);
  }

  @Override
  public void collect(String key, Object value) {
    reply.record(tag, Objects.requireNonNull(key, "the key is null"), codec, value);
  }

  @Override
  public void collect(Metadata metadata, Object value) {
    reply.record(tag, metadata, codec, value);
  }
}
