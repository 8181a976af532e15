//! Turns an ordinary row into JSON in one pass. Any other row is left to the scanner, untouched.

use wasmill_engine::value::words::marks;
use wasmill_sandbox::as_utf8;

use super::style::Style;

/// Room for an object. Rows that need more are rare, and gain little.
const ROOM: usize = 16 << 10;

/// What comes before a cell's text, padded so that it is copied in pieces of a fixed length.
struct Lead {
    pieces: Vec<[u8; 16]>,
    len: usize,
}

pub struct Quick {
    leads: Vec<Lead>,
    delimiter: u8,
    /// The header's cell lengths, as [`lengths`] gives them.
    header: u64,
    json: Box<[u8; ROOM]>,
}

/// A bit for each of the cells' lengths, which rules most rows out as a second header.
#[inline(always)]
pub fn lengths(bits: u64, cell: usize) -> u64 {
    bits | 1 << (cell % 64)
}

impl Quick {
    pub fn new<'a>(leads: impl Iterator<Item = &'a [u8]>, delimiter: u8, header: u64) -> Self {
        let piece = |piece: &[u8]| std::array::from_fn(|at| piece.get(at).copied().unwrap_or(0));
        let lead =
            |lead: &[u8]| Lead { pieces: lead.chunks(16).map(piece).collect(), len: lead.len() };
        Quick { leads: leads.map(lead).collect(), delimiter, header, json: Box::new([0; ROOM]) }
    }

    /// The length of the row at the start of `text`, without its line end, and its object.
    #[inline]
    pub fn row(&mut self, text: &[u8], styles: &[Style]) -> Option<(usize, &[u8])> {
        let (json, delimiter) = (&mut *self.json, self.delimiter);
        let (mut at, mut len, mut bits, mut all) = (0, 0, 1, 0);
        for (index, (lead, style)) in self.leads.iter().zip(styles).enumerate() {
            if index > 0 {
                (*text.get(at)? == delimiter).then_some(())?;
                at += 1;
            }
            for (index, piece) in lead.pieces.iter().enumerate() {
                *json.get_mut(len + 16 * index..)?.first_chunk_mut()? = *piece;
            }
            len += lead.len;
            let quoted = *text.get(at)? == b'"';
            let (start, stop) = (at + usize::from(quoted), if quoted { b'"' } else { delimiter });
            at = start;
            loop {
                let bytes = text.get(at..)?.first_chunk()?;
                *json.get_mut(len..)?.first_chunk_mut()? = *bytes;
                let word = u64::from_le_bytes(*bytes);
                let step = marks(word, stop).trailing_zeros() as usize / 8;
                (at, len, all) = (at + step, len + step, all | word);
                if step < 8 {
                    break;
                }
            }
            let cell = &text[start..at];
            let is_odd = match cell {
                _ if quoted => text[at] != b'"',
                [b' ', ..] | [.., b' '] => true,
                _ => false,
            };
            if is_odd || style.minds(cell) {
                return None;
            }
            (at, bits) = (at + usize::from(quoted), lengths(bits, cell.len()));
        }
        let is_ascii = all & u64::from_le_bytes([0x80; 8]) == 0;
        // The last row may be one of totals, which the scanner's way points out.
        let is_last = text.get(at..)?.iter().all(u8::is_ascii_whitespace);
        let is_record =
            matches!(text.get(at)?, b'\n' | b'\r') && !is_last && bits != self.header && bits != 1;
        *json.get_mut(len..)?.first_chunk_mut()? = *b"\"}";
        json[1] = b'{';
        (is_record && (is_ascii || as_utf8(&text[..at]).is_some())).then(|| (at, &json[1..len + 2]))
    }
}
