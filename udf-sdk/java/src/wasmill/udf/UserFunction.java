package wasmill.udf;

/**
 * What all functions implement. The parameters of a function's constructor are its step's {@code
 * config}.
 *
 * <p>The host may replace an instance between any two records, so fields are only a cache. What
 * must last belongs in an accumulator or a {@link State}.
 */
public interface UserFunction {}
