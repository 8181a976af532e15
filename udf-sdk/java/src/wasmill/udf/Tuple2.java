package wasmill.udf;

import java.util.Objects;

/** A pair like Flink's. Its JSON has the members {@code f0} and {@code f1}. */
public final class Tuple2<T0, T1> {
  public T0 f0;
  public T1 f1;

  public Tuple2() {}

  public Tuple2(T0 f0, T1 f1) {
    this.f0 = f0;
    this.f1 = f1;
  }

  public static <T0, T1> Tuple2<T0, T1> of(T0 f0, T1 f1) {
    return new Tuple2<>(f0, f1);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Tuple2<?, ?> pair
        && Objects.equals(f0, pair.f0)
        && Objects.equals(f1, pair.f1);
  }

  @Override
  public int hashCode() {
    return Objects.hash(f0, f1);
  }

  @Override
  public String toString() {
    return "(" + f0 + "," + f1 + ")";
  }
}
