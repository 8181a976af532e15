package wasmill.flink.job;

import java.io.Serializable;
import java.time.Duration;
import java.util.Map;

/**
 * What a topic takes, and keeps once it has taken it. The rules are those of
 * docs/reference/kafka.md.
 *
 * @param maxAge how many milliseconds a timestamp may be behind the clock
 */
record KafkaLimits(long maxAge, long maxAhead, boolean isCompacted) implements Serializable {
  /** By default a broker refuses a timestamp that is an hour ahead of its clock. */
  private static final long MAX_AHEAD = Duration.ofMinutes(50).toMillis();

  private static final KafkaLimits UNKNOWN =
      new KafkaLimits(Duration.ofMinutes(1).toMillis(), 0, false);

  /** {@code config} is empty if the topic's settings cannot be read. */
  static KafkaLimits of(Map<String, String> config) {
    if (config.isEmpty()) {
      return UNKNOWN;
    }
    String policy = config.getOrDefault("cleanup.policy", "delete");
    boolean isCompacted = policy.contains("compact");
    if ("LogAppendTime".equals(config.get("message.timestamp.type"))) {
      return new KafkaLimits(Long.MAX_VALUE, MAX_AHEAD, isCompacted);
    }
    long retention = policy.contains("delete") ? limit(config, "retention.ms") : Long.MAX_VALUE;
    long either = limit(config, "message.timestamp.difference.max.ms");
    long before = Math.min(either, limit(config, "message.timestamp.before.max.ms"));
    long after = Math.min(either, limit(config, "message.timestamp.after.max.ms"));
    return new KafkaLimits(
        Math.min(retention, before) / 2, Math.min(MAX_AHEAD, after / 6 * 5), isCompacted);
  }

  /** A negative limit stands for none. */
  private static long limit(Map<String, String> config, String name) {
    long limit = Long.parseLong(config.getOrDefault(name, "-1"));
    return limit < 0 ? Long.MAX_VALUE : limit;
  }

  /** Whether a record that is sent now may have this timestamp. */
  boolean allows(long time) {
    long now = System.currentTimeMillis();
    return time >= 0 && now - time <= maxAge && time - now <= maxAhead;
  }
}
