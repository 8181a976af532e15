// The numbers of the record ABI. They are plain constants because the interpreter pays for each
// property that it looks up.

export const OPEN = 0;
export const APPLY = 1;
export const SCAN = 2;
export const RESULT = 3;
export const MIGRATE = 4;

export const RECORD = 0;
export const WATERMARK = 64;
export const CLOCK = 67;
export const STATE = 80;
export const MERGE = 81;
export const TIMER = 82;
export const CANCEL = 83;
export const ERROR = 84;
export const DEFER = 85;
export const UNSAVED = 86;
export const CONFIG = 96;
export const FILE = 97;
export const REPLY_LIMIT = 98;
export const STATE_VERSION = 99;

export const KEY = 1;
export const NULL = 2;
export const TIME = 4;
export const ATTRS = 8;
export const CLEAR_KEY = 16;
export const CLEAR_TIME = 32;

export const WINDOW = 1;
export const HEADER = 2;
export const NULL_HEADER = 3;
export const PREVIOUS_KEY = 5;
export const UNION_INPUT = 6;
export const STATE_NAME = 7;

export const HEAD_SIZE = 12;
export const MAX_TIMER_TAG = 256;
