package wasmill.udf.runtime;

/** The numbers of the record ABI. */
final class Abi {
  // Operations
  static final int OPEN = 0;
  static final int APPLY = 1;
  static final int RESULT = 3;
  static final int MIGRATE = 4;

  // Tags
  static final int RECORD = 0;
  static final int WATERMARK = 64;
  static final int CLOCK = 67;
  static final int STATE = 80;
  static final int MERGE = 81;
  static final int TIMER = 82;
  static final int CANCEL = 83;
  static final int ERROR = 84;
  static final int DEFER = 85;
  static final int CONFIG = 96;
  static final int FILE = 97;
  static final int REPLY_LIMIT = 98;
  static final int STATE_VERSION = 99;

  // Flags
  static final int KEY = 1;
  static final int NULL = 2;
  static final int TIME = 4;
  static final int ATTRS = 8;
  static final int CLEAR_KEY = 16;
  static final int CLEAR_TIME = 32;

  // Attributes
  static final int WINDOW = 1;
  static final int HEADER = 2;
  static final int NULL_HEADER = 3;
  static final int PREVIOUS_KEY = 5;
  static final int UNION_INPUT = 6;
  static final int STATE_NAME = 7;

  // A frame's header: tag, flags, input, and these two
  static final int KEY_LENGTH_AT = 4;
  static final int VALUE_LENGTH_AT = 8;
  static final int HEADER_SIZE = 12;

  private Abi() {}
}
