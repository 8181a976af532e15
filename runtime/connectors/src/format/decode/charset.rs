//! Turns bytes into UTF-8, by their byte order mark or the job's `encoding`.
//!
//! UTF-8 passes unchecked. What is malformed in another encoding becomes a byte that UTF-8 never
//! has, so that in both cases it is the row that fails, with its line.

use encoding_rs::{DecoderResult, Encoding, UTF_8};

const MALFORMED: u8 = 0xff;
/// How many bytes tell what the input is.
const HEAD: usize = 4;
/// The magic number, which text may begin with too, and the first byte of Thrift after it.
const PARQUET: &[u8] = b"PAR1\x15";

pub struct Charset {
    pub encoding: &'static Encoding,
    /// The first bytes, until they have been judged.
    head: Option<Vec<u8>>,
    decoder: Option<encoding_rs::Decoder>,
    /// The length of the byte order mark.
    pub mark: usize,
}

impl Charset {
    /// Only input that is read `from_start` can have a mark.
    pub fn new(encoding: Option<&'static Encoding>, from_start: bool) -> Self {
        let encoding = encoding.unwrap_or(UTF_8);
        Charset { encoding, head: from_start.then(Vec::new), decoder: None, mark: 0 }
    }

    /// Appends the text of `bytes` to `text`. Nothing may follow the `last` bytes.
    pub fn decode(
        &mut self,
        mut bytes: Vec<u8>,
        last: bool,
        text: &mut Vec<u8>,
    ) -> Result<(), String> {
        if let Some(mut head) = self.head.take() {
            head.append(&mut bytes);
            // A short first line must not wait for the second.
            let line = head
                .iter()
                .take(HEAD)
                .take_while(|byte| **byte != 0)
                .position(|byte| *byte == b'\n');
            if (head.len() < HEAD && line.is_none() || head == PARQUET[..HEAD]) && !last {
                self.head = Some(head);
                return Ok(());
            } else if head.starts_with(PARQUET) {
                let how = "read it as an uncompressed file, with `source = \"file\"` and `format = \"parquet\"`";
                return Err(format!("it is Parquet; {how}"));
            }
            (self.encoding, self.mark) = Encoding::for_bom(&head).unwrap_or((self.encoding, 0));
            check_is_text(&head[..line.unwrap_or(HEAD).min(head.len())], self.encoding)?;
            bytes = head.split_off(self.mark);
        }
        let encoding = self.encoding;
        if encoding == UTF_8 {
            text.extend_from_slice(&bytes);
            return Ok(());
        }
        let decoder =
            self.decoder.get_or_insert_with(|| encoding.new_decoder_without_bom_handling());
        let (mut rest, mut piece) = (&bytes[..], [0; 4096]);
        loop {
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(rest, &mut piece, last);
            text.extend_from_slice(&piece[..written]);
            rest = &rest[read..];
            match result {
                DecoderResult::InputEmpty => return Ok(()),
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => text.push(MALFORMED),
            }
        }
    }
}

/// Refuses input whose first bytes show that it would pass for lines of nonsense.
fn check_is_text(head: &[u8], encoding: &'static Encoding) -> Result<(), String> {
    let what = match head {
        b"PK\x03\x04" | b"\xd0\xcf\x11\xe0" => {
            "a workbook or an archive; save it as CSV, or unpack it"
        }
        b"\x28\xb5\x2f\xfd" | b"\xfd7zX" | b"\x04\x22\x4d\x18" | [0x1f, 0x8b, ..] => {
            "compressed twice, or not by gzip, xz, zstd or bzip2; unpack it"
        }
        b"\xff\xfe\0\0" | b"\0\0\xfe\xff" => "UTF-32; save it as UTF-8",
        [1..=255, 0, 1..=255, 0] | [0, 1..=255, 0, 1..=255] if encoding == UTF_8 => {
            "UTF-16 with no byte order mark; \
             set `encoding = \"utf-16le\"` or `encoding = \"utf-16be\"`"
        }
        _ => return Ok(()),
    };
    Err(format!("it is {what}"))
}

/// The text of a whole small file, with LF for every line end. An error is the first line that is
/// not in the file's encoding, and the name of that.
pub fn text_of(bytes: &[u8]) -> Result<String, (usize, &'static str)> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER) {
        Some(at) => Err((text[..at].split('\n').count(), encoding.name())),
        None => Ok(text),
    }
}
