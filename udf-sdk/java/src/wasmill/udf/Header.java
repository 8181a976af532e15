package wasmill.udf;

/**
 * A header of a record, as Kafka has them.
 *
 * @param name its name, which may repeat
 * @param value its value, or null
 */
public record Header(String name, byte[] value) {}
