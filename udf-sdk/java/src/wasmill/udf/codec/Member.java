package wasmill.udf.codec;

/**
 * A member of an {@link ObjectCodec}.
 *
 * @param name its name in JSON
 * @param codec the codec of its type
 * @param fallback the JSON that stands for it if it is missing, or null
 * @param hasInitializer whether the class itself has a value for it, if it is missing
 */
public record Member(String name, JsonCodec codec, String fallback, boolean hasInitializer) {}
