package org.teavm.classlib.java.util;

import wasmill.udf.codec.Buffer;

/** {@code java.util.Base64}. TeaVM's decodes anything, and does not pad for URLs. */
public final class TBase64 {
  private static final String LETTERS =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  private static final Encoder BASIC = new Encoder(LETTERS + "+/", true);
  private static final Encoder URL = new Encoder(LETTERS + "-_", true);
  private static final Decoder BASIC_DECODER = new Decoder(BASIC.alphabet);
  private static final Decoder URL_DECODER = new Decoder(URL.alphabet);

  private TBase64() {}

  public static Encoder getEncoder() {
    return BASIC;
  }

  public static Encoder getUrlEncoder() {
    return URL;
  }

  public static Decoder getDecoder() {
    return BASIC_DECODER;
  }

  public static Decoder getUrlDecoder() {
    return URL_DECODER;
  }

  /** {@code Base64.Encoder}. */
  public static final class Encoder {
    private final String alphabet;
    private final boolean pads;

    private Encoder(String alphabet, boolean pads) {
      this.alphabet = alphabet;
      this.pads = pads;
    }

    public Encoder withoutPadding() {
      return new Encoder(alphabet, false);
    }

    public byte[] encode(byte[] data) {
      return Buffer.utf8(encodeToString(data));
    }

    public String encodeToString(byte[] data) {
      StringBuilder text = new StringBuilder();
      int bits = 0;
      int count = 0;
      for (byte next : data) {
        bits = bits << 8 | next & 0xff;
        for (count += 8; count >= 6; count -= 6) {
          text.append(alphabet.charAt(bits >> count - 6 & 0x3f));
        }
      }
      if (count > 0) {
        text.append(alphabet.charAt(bits << 6 - count & 0x3f));
      }
      return text.append("=".repeat(pads ? -text.length() & 3 : 0)).toString();
    }
  }

  /** {@code Base64.Decoder}. */
  public static final class Decoder {
    private final byte[] values = new byte[256];

    private Decoder(String alphabet) {
      for (int i = 0; i < values.length; i++) {
        values[i] = (byte) alphabet.indexOf(i);
      }
    }

    public byte[] decode(String text) {
      return decode(Buffer.utf8(text));
    }

    public byte[] decode(byte[] text) {
      int end = text.length;
      while (text.length % 4 == 0 && end > Math.max(0, text.length - 2) && text[end - 1] == '=') {
        end--;
      }
      if (end % 4 == 1) {
        throw new IllegalArgumentException("Last unit does not have enough valid bits");
      }
      byte[] data = new byte[(int) (end * 3L / 4)];
      for (int i = 0, size = 0, bits = 0, count = 0; i < end; i++) {
        if (values[text[i] & 0xff] < 0) {
          throw new IllegalArgumentException("Illegal base64 character at " + i);
        }
        bits = bits << 6 | values[text[i] & 0xff];
        count += 6;
        if (count >= 8) {
          count -= 8;
          data[size++] = (byte) (bits >> count);
        }
      }
      return data;
    }
  }
}
