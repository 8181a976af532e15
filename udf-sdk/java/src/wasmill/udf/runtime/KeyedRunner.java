package wasmill.udf.runtime;

import wasmill.udf.AbstractKeyedFunction;
import wasmill.udf.KeyedCoProcessFunction;
import wasmill.udf.KeyedProcessFunction;
import wasmill.udf.KeyedRuntimeContext;
import wasmill.udf.PlainStateDescriptor;
import wasmill.udf.TimeDomain;
import wasmill.udf.TimerService;
import wasmill.udf.ValueState;
import wasmill.udf.codec.Buffer;
import wasmill.udf.codec.Bytes;

/** Runs the functions whose kind is {@code process}. */
@SuppressWarnings("unchecked") // The build has chosen the codecs by the function's types.
public final class KeyedRunner extends Runner implements KeyedRuntimeContext, TimerService {
  private static final int MAX_TAG_BYTES = 256;

  private final Class<?> keyType;
  private final PlainState<Object> plainState;
  private long watermark;
  private long processingTime;

  private KeyedRunner(Binding binding, Class<?> keyType) {
    super(binding);
    this.keyType = keyType;
    plainState = new PlainState<>(this, binding.state);
  }

  /** The generated code calls this. */
  public static Runner create(Binding binding, Class<?> keyType) {
    return new KeyedRunner(binding, keyType);
  }

  @Override
  void run(int op) {
    watermark = Long.MIN_VALUE;
    while (frames.next()) {
      switch (frames.tag()) {
        case Abi.CLOCK -> processingTime = frames.time();
        case Abi.WATERMARK -> watermark = frames.time();
        case Abi.STATE -> plainState.load(frames.valueBytes());
        case Abi.RECORD, Abi.TIMER -> onEvent();
        default -> {}
      }
    }
  }

  private void onEvent() {
    reply.answer(frames.index());
    try {
      callFunction();
      plainState.commit(reply);
    } catch (Throwable error) {
      plainState.rollBack();
      fail(error);
    }
  }

  private void callFunction() throws Exception {
    var keyed = (AbstractKeyedFunction<Object, Object>) function;
    if (frames.tag() == Abi.TIMER) {
      keyed.onTimer(frames.time(), keyed.new OnTimerContext(), output);
    } else if (function instanceof KeyedProcessFunction) {
      var process = (KeyedProcessFunction<Object, Object, Object>) function;
      process.processElement(frames.value(input), keyed.new Context(), output);
    } else {
      var process = (KeyedCoProcessFunction<Object, Object, Object, Object>) function;
      if (frames.inputIndex() == 0) {
        process.processElement1(frames.value(input), keyed.new Context(), output);
      } else {
        process.processElement2(frames.value(binding.inputs.get(1)), keyed.new Context(), output);
      }
    }
  }

  @Override
  public <T> ValueState<T> getState(PlainStateDescriptor<T> descriptor) {
    return binding.state == null ? super.getState(descriptor) : (ValueState<T>) plainState;
  }

  @Override
  public Object currentKey() {
    if (keyType == byte[].class) {
      return frames.keyBytes();
    }
    String key = frames.key();
    if (keyType == Long.class) {
      return Long.valueOf(key);
    }
    return keyType == Integer.class ? Integer.valueOf(key) : key;
  }

  @Override
  public TimerService timerService() {
    return this;
  }

  @Override
  public TimeDomain timerDomain() {
    return frames.valueBytes()[0] == 0 ? TimeDomain.EVENT_TIME : TimeDomain.PROCESSING_TIME;
  }

  @Override
  public String timerTag() {
    byte[] timer = frames.valueBytes();
    return Bytes.getText(timer, 1, timer.length);
  }

  @Override
  public long currentProcessingTime() {
    return processingTime;
  }

  @Override
  public long currentWatermark() {
    return watermark;
  }

  @Override
  public void registerTimer(TimeDomain domain, long time, String tag) {
    reply.timer(Abi.TIMER, domain, time, encodeTag(tag));
  }

  @Override
  public void deleteTimer(TimeDomain domain, long time, String tag) {
    reply.timer(Abi.CANCEL, domain, time, encodeTag(tag));
  }

  private static byte[] encodeTag(String tag) {
    byte[] bytes = Buffer.utf8(tag);
    if (bytes.length > MAX_TAG_BYTES) {
      throw new IllegalArgumentException("a timer's tag has at most " + MAX_TAG_BYTES + " bytes");
    }
    return bytes;
  }
}
