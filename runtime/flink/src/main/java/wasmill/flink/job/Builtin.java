package wasmill.flink.job;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.math.BigDecimal;
import java.util.Locale;
import wasmill.flink.Internals;
import wasmill.flink.ValueType;
import wasmill.flink.WasmException;
import wasmill.flink.WasmRecord;
import wasmill.flink.job.Plan.Kind;

/** {@code sum}, {@code min}, {@code max} or {@code count}. An accumulator is an output value. */
final class Builtin implements Internals.Fold {
  private static final long serialVersionUID = 1L;

  /** The engine keeps a decimal's digits in a signed number of 128 bits. */
  private static final int DECIMAL_BITS = 127;

  private final Kind kind;
  private final ValueType type;
  private final String spec;
  private transient Host extractor;

  Builtin(Plan.Node node) {
    kind = node.kind();
    type = node.type();
    spec = node.extractor();
  }

  @Override
  public String name() {
    return kind.name().toLowerCase(Locale.ROOT) + " of " + type;
  }

  @Override
  public byte[] add(byte[] accumulator, WasmRecord record) {
    byte[] operand = operand(record);
    return accumulator == null ? operand : merge(accumulator, operand);
  }

  private byte[] operand(WasmRecord record) {
    if (kind != Kind.COUNT && type == ValueType.I64 && !record.isNull()) {
      return Internals.value(record);
    }
    if (extractor == null) {
      extractor = Host.extractor(spec);
    }
    try {
      return extractor.find(record, Host.NO_TIME);
    } catch (WasmException e) {
      throw new IllegalArgumentException(e.getMessage());
    }
  }

  @Override
  public byte[] merge(byte[] earlier, byte[] later) {
    return switch (kind) {
      case MIN -> compare(later, earlier) < 0 ? later : earlier;
      case MAX -> compare(later, earlier) > 0 ? later : earlier;
      default -> sum(earlier, later);
    };
  }

  @Override
  public WasmRecord result(byte[] accumulator) {
    return Internals.record(type, null, accumulator, null);
  }

  private int compare(byte[] a, byte[] b) {
    return switch (type) {
      case I64 -> Long.compare(result(a).asLong(), result(b).asLong());
      case F64 -> Double.compare(result(a).asDouble(), result(b).asDouble());
      default -> decimal(a).compareTo(decimal(b));
    };
  }

  private byte[] sum(byte[] a, byte[] b) {
    if (type == ValueType.I64) {
      long first = result(a).asLong();
      long second = result(b).asLong();
      long sum = first + second;
      mustFit(second < 0 == sum < first);
      return Internals.value(WasmRecord.ofLong(sum));
    } else if (type == ValueType.F64) {
      double sum = result(a).asDouble() + result(b).asDouble();
      mustFit(Double.isFinite(sum));
      return Internals.value(WasmRecord.ofDouble(sum));
    }
    BigDecimal sum = decimal(a).add(decimal(b));
    mustFit(sum.unscaledValue().abs().bitLength() <= DECIMAL_BITS);
    return sum.toPlainString().getBytes(US_ASCII);
  }

  private static void mustFit(boolean fits) {
    if (!fits) {
      throw new IllegalArgumentException("the sum overflows");
    }
  }

  private static BigDecimal decimal(byte[] text) {
    return new BigDecimal(new String(text, US_ASCII));
  }
}
