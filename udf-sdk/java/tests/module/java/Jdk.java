import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.ref.WeakReference;
import java.math.*;
import java.net.*;
import java.nio.*;
import java.time.*;
import java.time.format.*;
import java.time.temporal.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.function.*;
import java.util.regex.*;
import java.util.stream.*;

/** Uses the language and the JDK. It must give the same lines in a module as on the JVM. */
public class Jdk {
  private final List<String> lines = new ArrayList<>();
  private long seed = 1;

  /** Zero, but no compiler knows. */
  private final int zero = lines.size();

  public static void main(String[] args) throws Exception {
    System.out.write((String.join("\n", run()) + "\n").getBytes(UTF_8));
    System.out.flush();
  }

  static List<String> run() {
    Jdk jdk = new Jdk();
    jdk.language();
    jdk.memory();
    jdk.numbers();
    jdk.math();
    jdk.text();
    jdk.format();
    jdk.regex();
    jdk.collections();
    jdk.time();
    return jdk.lines;
  }

  private void check(String name, Callable<Object> code) {
    try {
      lines.add(name + ": " + Arrays.deepToString(new Object[] {code.call()}));
    } catch (Throwable e) {
      lines.add(name + ": " + e.getClass().getName());
    }
  }

  /** Checks many values, by their hash. */
  private void sample(String name, int count, IntFunction<Object[]> code) {
    check(
        name,
        () ->
            IntStream.range(0, count)
                .mapToObj(i -> Arrays.deepToString(code.apply(i)))
                .toList()
                .hashCode());
  }

  private String pick(List<String> choices) {
    return choices.get(Math.floorMod(random(), choices.size()));
  }

  private static Object[] all(Object... values) {
    return values;
  }

  private long random() {
    seed ^= seed << 13;
    seed ^= seed >>> 7;
    return seed ^= seed << 17;
  }

  record Point(int x, double y, String name) {}

  enum Color {
    RED,
    GREEN
  }

  private void language() {
    String none = zero == 0 ? null : "";
    Object text = zero == 0 ? "text" : 1;
    check("null call", () -> none.length());
    check("null field", () -> (zero == 0 ? null : this).seed);
    check("null array", () -> (zero == 0 ? null : new int[1]).length);
    check("null unboxed", () -> 1 + (Long) (Object) none);
    check(
        "null thrown",
        () -> {
          throw (RuntimeException) (Object) none;
        });
    check("index", () -> (new int[2])[zero + 2]);
    check("negative index", () -> (new long[2])[zero - 1]);
    check("negative size", () -> new int[zero - 1]);
    check("cast", () -> (Integer) text);
    check("cast to interface", () -> (List<?>) text);
    check("cast to array", () -> (String[]) (Object) new Object[zero]);
    check(
        "unused item",
        () -> {
          int unused = (new int[1])[zero + 1];
          return 0;
        });
    check(
        "unused cast",
        () -> {
          Long unused = (Long) text;
          return 0;
        });
    check("divide", () -> 1 / zero);
    check("remainder", () -> 1L % zero);
    check(
        "unused quotient",
        () -> {
          int unused = 1 / zero;
          return 0;
        });
    check(
        "overflow",
        () ->
            all(
                Integer.MIN_VALUE / (zero - 1),
                Long.MIN_VALUE % (zero - 1),
                Integer.MAX_VALUE + zero + 1 > 0,
                -7 / (zero + 2),
                -7 % (zero + 2)));
    check(
        "shifts",
        () ->
            all(
                1 << zero + 33,
                -8 >> zero + 65,
                -8L >>> zero - 1,
                1L << zero + 40,
                (zero + 1) << 35,
                (zero - 1) >>> 28));
    check(
        "narrowing",
        () ->
            all(
                (int) (1e20 + zero),
                (long) (zero / 0.0),
                (int) (-1f / zero),
                (byte) (zero + 200),
                (int) (char) (zero - 1),
                (short) (zero + 4e4)));
    check(
        "NaN",
        () ->
            all(
                zero / 0.0 < 1,
                zero / 0.0 >= 1,
                zero / 0.0 != zero / 0.0,
                Double.compare(0.0, -0.0),
                Double.valueOf(zero / 0.0).equals(zero / 0.0),
                -5.5 % (zero + 2)));
    check(
        "clone",
        () ->
            all(
                new long[] {1, 2, 3}.clone(),
                new byte[] {1, 2, 3}.clone(),
                new String[] {"a"}.clone(),
                new int[2][1][2]));
    check(
        "arraycopy",
        () -> {
          System.arraycopy(new int[4], 1, new int[4], 1, Integer.MAX_VALUE + zero);
          return 0;
        });
    check(
        "record",
        () ->
            all(
                new Point(1, 2.5, "a"),
                new Point(1, 2, null).equals(new Point(1, 2, null)),
                Color.valueOf("GREEN").ordinal()));
    check(
        "finally",
        () -> {
          int steps = 0;
          for (int i = 0; i < 5; i++) {
            try {
              try {
                steps += 10;
                steps += 10 / (i % 2);
              } finally {
                synchronized (this) {
                  steps *= 2;
                }
              }
            } catch (ArithmeticException e) {
              steps++;
            }
          }
          return steps;
        });
  }

  private void memory() {
    check(
        "collector",
        () -> {
          Map<Long, long[][]> kept = new HashMap<>();
          for (int i = 0; i < 150_000; i++) {
            long key = random() >>> 50;
            long[][] value = new long[2][i % 5000 == 0 ? 100_000 : (int) (random() >>> 59) + 1];
            value[1][0] = key;
            kept.put(key, value.clone());
            String.valueOf(key).intern();
          }
          return all(
              kept.size(),
              kept.entrySet().stream().allMatch(it -> it.getValue()[1][0] == it.getKey()));
        });
    check(
        "weak reference",
        () -> {
          var strong = new WeakReference<>(lines);
          var weak = new WeakReference<>(new Point(1, 2, ""));
          System.gc();
          return all(strong.get() == lines, weak.get());
        });
  }

  private void numbers() {
    check(
        "long",
        () ->
            all(
                Long.parseLong("-9223372036854775808"),
                Long.MIN_VALUE + zero + "",
                Long.toHexString(-1),
                Long.toString(-255, 16),
                Integer.toBinaryString(-2),
                Integer.parseInt("+7"),
                Long.bitCount(-1),
                Long.hashCode(-5),
                Long.toUnsignedString(-1)));
    for (String text :
        List.of(
            "9223372036854775808",
            "-9223372036854775809",
            "92233720368547758080",
            "18446744073709551617",
            "2147483648",
            "-2147483648",
            "4294967297",
            "",
            "-",
            "1 ",
            "1.0")) {
      check("parseLong " + text, () -> Long.parseLong(text));
      check("parseInt " + text, () -> Integer.parseInt(text));
    }
    for (String text :
        List.of(
            "985.6906946328695",
            "4.9e-324",
            "1e400",
            "-0",
            " 1.5f ",
            ".5",
            "5.",
            "0x1p3",
            "NaN",
            "-Infinity",
            "",
            ".",
            "1e",
            "inf",
            "1x",
            "0.000001",
            "12345678901234567890123")) {
      check("parseDouble " + text, () -> all(Double.parseDouble(text), Float.parseFloat(text)));
    }
    check(
        "doubles",
        () ->
            all(
                0.1 + 0.2 + zero,
                100.0,
                1e7,
                9999999.5,
                0.001,
                0.00099,
                1e21,
                Double.MAX_VALUE,
                0.1f,
                1e10f,
                "" + (1.0 / 3 + zero),
                Double.hashCode(1.5)));
    check(
        "round trip",
        () ->
            IntStream.range(0, 3000)
                .mapToDouble(i -> Double.longBitsToDouble(random()))
                .filter(it -> Double.compare(Double.parseDouble("" + it), it) != 0)
                .count());
    check(
        "digits",
        () ->
            IntStream.range(0, 3000)
                .mapToObj(i -> (random() >> 11 + i % 40) / 1e9 + " " + (random() >> 45) / 100f)
                .toList()
                .hashCode());
    check(
        "BigDecimal",
        () ->
            all(
                new BigDecimal("19.99").multiply(BigDecimal.valueOf(3)),
                BigDecimal.ONE.divide(new BigDecimal(3), 5, RoundingMode.HALF_EVEN),
                new BigDecimal("2.675").setScale(2, RoundingMode.HALF_UP),
                BigDecimal.valueOf(0.1),
                new BigDecimal(0.1),
                new BigDecimal("1E+3").toPlainString(),
                new BigDecimal("1.500").stripTrailingZeros(),
                new BigDecimal("0.1").doubleValue()));
    check(
        "BigDecimal at random",
        () ->
            IntStream.range(0, 500)
                .mapToObj(
                    i -> {
                      BigDecimal a = BigDecimal.valueOf(random() >> i % 60, i % 7);
                      BigDecimal b = BigDecimal.valueOf(random() >> i % 50 | 1, i % 5);
                      return List.of(
                              a.add(b),
                              a.subtract(b),
                              a.multiply(b),
                              a.divide(b, 6, RoundingMode.HALF_EVEN),
                              a.divide(b, MathContext.DECIMAL64),
                              a.setScale(1, RoundingMode.HALF_UP),
                              a.compareTo(b),
                              Double.doubleToLongBits(a.doubleValue()))
                          .toString();
                    })
                .toList()
                .hashCode());
    check(
        "BigInteger",
        () ->
            all(
                BigInteger.TWO.pow(100),
                new BigInteger("123456789012345678901234567890")
                    .modPow(BigInteger.TEN, BigInteger.valueOf(1_000_000_007)),
                BigInteger.valueOf(-1).shiftLeft(70).toString(16)));
    check(
        "Random",
        () ->
            all(
                new Random(42).nextInt(100),
                new Random(42).nextLong(),
                new Random(7).nextDouble()));
  }

  private void math() {
    for (double x :
        new double[] {-2.5, 2.5, -0.5, 0.49999999999999994, 1000, 1e300, 4503599627370497.0}) {
      check(
          "rounding " + x,
          () ->
              all(Math.round(x), Math.round((float) x), Math.rint(x), Math.floor(x), Math.ulp(x)));
    }
    check(
        "functions",
        () ->
            all(
                Math.log10(1000),
                Math.cbrt(64),
                Math.hypot(3e200, 0),
                Math.tanh(1000),
                Math.log1p(1e-20),
                Math.expm1(1e-20),
                Math.sinh(1e-20),
                Math.IEEEremainder(5, 3),
                Math.pow(2, 0.5),
                Math.pow(1, zero / 0.0),
                Math.sqrt(2),
                Math.floorMod(-7, 3),
                Math.max(1, zero / 0.0)));
    check("exact", () -> Math.multiplyExact(1L << 62, 2 + zero));
  }

  private void text() {
    check(
        "blank",
        () -> all(" \t\n".isBlank(), "\u2003x ".strip(), "a\r\nb\n\nc\n".lines().toList()));
    check(
        "case",
        () ->
            all(
                "ÀΣb🦀".toLowerCase(),
                "éa".toUpperCase(Locale.ROOT),
                "Ab".equalsIgnoreCase("aB"),
                Character.isLetter('é'),
                Character.isDigit('٣'),
                Character.isLetterOrDigit('東'),
                Character.isWhitespace('\u00a0')));
    check("substring", () -> "abc".substring(2, 5));
    check("empty substring", () -> "abc".substring(5, 5));
    check("charAt", () -> "abc".charAt(3));
    check(
        "search",
        () ->
            all(
                "abc".startsWith("a", -1),
                "abcb".lastIndexOf('b'),
                "a🦀b🦀".indexOf(0x1f980, 2),
                "abcb".indexOf('b', -1),
                "abc".indexOf('a', 9),
                "abc".replace("", "-"),
                "a".repeat(3),
                "é🦀".codePoints().toArray(),
                "abc".hashCode()));
    check(
        "builder",
        () ->
            new StringBuilder("a🦀c")
                .reverse()
                .insert(1, 2.5)
                .append(1f)
                .deleteCharAt(0)
                .append((Object) null)
                .append(12L));
    check(
        "joiner",
        () ->
            all(
                new StringJoiner(",", "[", "]").add("a").add("b"),
                new StringJoiner("").setEmptyValue("none"),
                String.join("-", "a", "b")));
    check(
        "charsets",
        () ->
            all(
                "é🦀".getBytes(UTF_8),
                "é".getBytes(ISO_8859_1),
                "é".getBytes(UTF_16BE),
                new String(new byte[] {-61, -87, -1}, UTF_8)));
    check(
        "encodings",
        () ->
            all(
                Base64.getEncoder().encodeToString(new byte[] {-1, 0}),
                Base64.getUrlDecoder().decode("_wA"),
                URLDecoder.decode("a+%C3%A9", UTF_8),
                URLEncoder.encode("a é&", UTF_8),
                URI.create("https://example.com:8/a%20b?q=1").getPath()));
    check("bad Base64", () -> Base64.getDecoder().decode("a!b?"));
    check(
        "UUID",
        () ->
            all(
                UUID.fromString("123e4567-e89b-12d3-a456-426614174000"),
                UUID.randomUUID().toString().length()));
    check(
        "Base64",
        () ->
            IntStream.range(0, 5)
                .mapToObj(
                    size ->
                        Base64.getUrlEncoder()
                            .encodeToString(Arrays.copyOf(new byte[] {-5, -1, 7, 9}, size)))
                .map(it -> it + Arrays.toString(Base64.getUrlDecoder().decode(it)))
                .toList());
    check(
        "UUID's bits",
        () ->
            all(
                new UUID(-1, 2),
                UUID.randomUUID().version(),
                UUID.fromString("123E4567-E89B-12D3-A456-426614174000").hashCode()));
    check("bad UUID", () -> UUID.fromString("no"));
    check(
        "buffer",
        () ->
            all(
                ByteBuffer.allocate(12).putInt(1).putLong(-2).array(),
                ByteBuffer.allocateDirect(8)
                    .order(ByteOrder.LITTLE_ENDIAN)
                    .putDouble(0, 1.5)
                    .getDouble()));
  }

  private void format() {
    check(
        "integers",
        () ->
            String.format(
                "%d|%5d|%-5d|%05d|%,d|%+d|%x|%08X|%o|%d",
                1, 42, 42, -42, 1234567L, 1, 255, -1, 8, Long.MIN_VALUE));
    check(
        "strings",
        () ->
            String.format(
                "%s|%6s|%-6s|%.2s|%S|%b|%c|%%|%2$s", null, "ab", "ab", "abc", "ab", true, 'x'));
    check("newline", () -> String.format("a%nb").length());
    for (double x :
        new double[] {
          0, 1.005, 2.5, -0.001, 0.125, 999.9996, 1234567.891, 1e20, 1e-7, Double.NaN
        }) {
      check(
          "floats " + x,
          () ->
              String.format(
                  "%f|%.2f|%.0f|%10.3f|%-9.1f|%,.2f|%+.1f|%08.2f", x, x, x, x, x, x, x, x));
      check("exponents " + x, () -> String.format("%e|%.2E|%g|%(.3g", x, x, x, x));
    }
    check(
        "decimal",
        () -> String.format("%.2f|%d", new BigDecimal("12345678901234567890.125"), BigInteger.TEN));
    check("mismatch", () -> String.format("%d", "a"));
  }

  private void regex() {
    check(
        "split",
        () ->
            all(
                "a,b,,c,,".split(","),
                " a  b".split("\\s+"),
                "a,b,".split(",", -1),
                "abc".split(""),
                "".split(","),
                "a|b".split("\\|", 1),
                "To be, or".split("\\W+")));
    check(
        "replace",
        () ->
            all(
                "a1b22".replaceAll("(\\d+)", "<$1>"),
                "aXb".replaceFirst("(?i)x", "\\$"),
                "é1".matches("\\p{L}\\d"),
                "ab".replaceAll("(?<=a)|$", "-")));
    check(
        "groups",
        () -> {
          Matcher match =
              Pattern.compile("^(?<ip>[\\d.]+) \"(GET|POST) (\\S+?)(?:\\?.*)?\" (\\d{3})$")
                  .matcher("10.0.0.1 \"GET /a?b\" 200");
          return all(match.find(), match.group("ip"), match.group(3), match.start(4));
        });
    List<String> pieces =
        List.of("a", "b", ".", "[ab]", "[^a]", "\\w", "\\s", "(a|b)", "(ab|a)", "(?:b)");
    List<String> repeats = List.of("", "", "*", "+", "?", "*?", "+?", "{1,2}");
    sample(
        "patterns at random",
        1000,
        i -> {
          String regex =
              Stream.generate(() -> pick(pieces) + pick(repeats))
                  .limit(1 + i % 4)
                  .collect(Collectors.joining());
          String text =
              Stream.generate(() -> pick(List.of("a", "b", " ")))
                  .limit(i % 9)
                  .collect(Collectors.joining());
          return all(
              regex, text, text.replaceAll(regex, "<$0>"), text.matches(regex), text.split(regex));
        });
    check("bad pattern", () -> Pattern.compile("(a"));
  }

  private void collections() {
    List<String> words = List.of("to", "be", "or", "not", "to", "be");
    check(
        "streams",
        () ->
            all(
                words.stream()
                    .distinct()
                    .sorted(
                        Comparator.comparing(String::length)
                            .reversed()
                            .thenComparing(Function.identity()))
                    .toList(),
                words.stream()
                    .collect(Collectors.groupingBy(it -> it, TreeMap::new, Collectors.counting())),
                words.stream().skip(1).limit(2).collect(Collectors.joining("+")),
                words.stream().flatMap(it -> Stream.of(it, it)).count(),
                words.stream().mapToInt(String::length).average().getAsDouble(),
                words.stream().collect(Collectors.partitioningBy(it -> it.length() > 2)).get(true),
                LongStream.rangeClosed(1, 4).sum(),
                Stream.iterate(1, it -> 2 * it).takeWhile(it -> it < 9).toList()));
    var tree = new TreeMap<Long, Integer>();
    var hash = new HashMap<Long, Integer>();
    var heap = new PriorityQueue<Long>();
    var ring = new ArrayDeque<Long>();
    sample(
        "changes at random",
        3000,
        i -> {
          long key = random() >> 58;
          return random() % 3 == 0
              ? all(
                  tree.remove(key),
                  hash.remove(key),
                  heap.remove(key),
                  heap.poll(),
                  ring.pollFirst(),
                  ring.removeLastOccurrence(key))
              : all(
                  tree.put(key, i),
                  hash.put(key, i),
                  heap.add(key),
                  ring.offerLast(key),
                  tree.higherKey(key),
                  tree.subMap(key, key + 9).keySet().toString());
        });
    check("immutable", () -> words.add("x"));
    check(
        "modified",
        () -> {
          var list = new ArrayList<>(words);
          for (String word : list) {
            list.add(word);
          }
          return list;
        });
    check("list index", () -> new ArrayList<>(words).get(6));
    check(
        "sorted",
        () -> {
          var map = new TreeMap<>(Map.of(1, "a", 5, "b", 9, "c"));
          return all(map.floorKey(4), map.headMap(9), map.descendingMap(), map.firstEntry());
        });
    check(
        "queues",
        () -> {
          var queue = new PriorityQueue<>(words);
          var deque = new ArrayDeque<>(words);
          return all(queue.poll(), queue.poll(), queue.peek(), deque.pollLast(), deque);
        });
    check(
        "maps",
        () -> {
          var map = new LinkedHashMap<String, Integer>();
          words.forEach(it -> map.merge(it, 1, Integer::sum));
          map.values().removeIf(it -> it < 2);
          return all(
              map,
              new ConcurrentHashMap<>(map).get("to"),
              new AtomicLong(1).addAndGet(2),
              EnumSet.allOf(Color.class),
              BitSet.valueOf(new long[] {5}));
        });
    check(
        "sort",
        () -> {
          long[] values = LongStream.generate(this::random).limit(999).toArray();
          Arrays.sort(values);
          return all(Arrays.hashCode(values), Arrays.binarySearch(values, 0));
        });
  }

  private void time() {
    Instant instant = Instant.ofEpochMilli(1_700_000_000_123L);
    check(
        "instant",
        () ->
            all(
                instant,
                Instant.parse("2026-03-04T09:00:00.5Z").toEpochMilli(),
                instant.truncatedTo(ChronoUnit.HOURS),
                Duration.between(Instant.EPOCH, instant),
                OffsetDateTime.parse("2026-03-04T09:00:00+02:00").toInstant()));
    check(
        "dates",
        () ->
            all(
                LocalDate.parse("2024-01-31").plusMonths(1),
                LocalDate.of(2026, 3, 4).getDayOfWeek(),
                LocalDateTime.ofInstant(instant, ZoneOffset.UTC),
                Period.parse("P19M2W")));
    for (String text :
        List.of("PT90S", "-P2DT3H4M5.06S", "pt1m", "PT-0.5S", "P1D", "PT", "PT9999999999H")) {
      check("duration " + text, () -> Duration.parse(text));
    }
    check(
        "patterns",
        () ->
            all(
                DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss.SSS")
                    .withZone(ZoneOffset.UTC)
                    .format(instant),
                OffsetDateTime.parse(
                    "04/Mar/2026:09:00:00 +0100",
                    DateTimeFormatter.ofPattern("dd/MMM/yyyy:HH:mm:ss Z", Locale.ENGLISH))));
    check(
        "zones",
        () ->
            all(
                instant.atZone(ZoneId.of("Europe/Berlin")),
                LocalDateTime.of(2026, 7, 1, 0, 0)
                    .atZone(ZoneId.of("America/New_York"))
                    .toInstant(),
                ZoneId.of("UTC")));
    sample(
        "instants",
        400,
        i -> {
          ZonedDateTime time =
              Instant.ofEpochMilli(946_684_800_000L + (random() >>> 25))
                  .atZone(ZoneId.of(i % 2 == 0 ? "Europe/London" : "Australia/Sydney"));
          return all(
              time,
              OffsetDateTime.parse(time.toOffsetDateTime().toString()).toEpochSecond(),
              time.plusDays(i).truncatedTo(ChronoUnit.DAYS),
              time.get(IsoFields.WEEK_OF_WEEK_BASED_YEAR),
              DateTimeFormatter.ofPattern("EEE d MMMM uu h:mm a", Locale.US).format(time));
        });
    check("bad date", () -> LocalDate.parse("2026-02-30"));
  }
}
