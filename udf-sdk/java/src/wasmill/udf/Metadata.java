package wasmill.udf;

import java.util.Collections;
import java.util.List;
import java.util.Objects;
import wasmill.udf.codec.Buffer;

/** The key, timestamp and headers of a record to emit. Each setter returns this object. */
public final class Metadata {
  private byte[] key;
  private Long timestamp;
  private boolean inheritsKey = true;
  private boolean inheritsTimestamp = true;
  private List<Header> headers = Collections.emptyList();

  public Metadata key(String key) {
    return key(Buffer.utf8(Objects.requireNonNull(key, "the key is null")));
  }

  public Metadata key(byte[] key) {
    this.key = Objects.requireNonNull(key, "the key is null");
    inheritsKey = false;
    return this;
  }

  public Metadata noKey() {
    key = null;
    inheritsKey = false;
    return this;
  }

  /** Sets the timestamp, in epoch milliseconds. */
  public Metadata timestamp(long timestamp) {
    this.timestamp = timestamp;
    inheritsTimestamp = false;
    return this;
  }

  public Metadata noTimestamp() {
    timestamp = null;
    inheritsTimestamp = false;
    return this;
  }

  /** Sets the headers. Those of the input are never inherited. */
  public Metadata headers(List<Header> headers) {
    this.headers = headers;
    return this;
  }

  /** The key that was set, or null. */
  public byte[] getKey() {
    return key;
  }

  /** The timestamp that was set, or null. */
  public Long getTimestamp() {
    return timestamp;
  }

  public List<Header> getHeaders() {
    return headers;
  }

  public boolean inheritsKey() {
    return inheritsKey;
  }

  public boolean inheritsTimestamp() {
    return inheritsTimestamp;
  }
}
