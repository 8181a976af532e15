import wasmill.udf.Collector;
import wasmill.udf.FlatMapFunction;

/** Gives the lines of {@link Jdk} from inside a module. */
public class JdkLines implements FlatMapFunction<String, String> {
  @Override
  public void flatMap(String value, Collector<String> out) {
    Jdk.run().forEach(out::collect);
  }
}
