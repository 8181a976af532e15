//! Turns an ordinary row into JSON in one pass. Any other row is left to the scanner, untouched.

use wasmill_engine::value::words::marks;
use wasmill_sandbox::as_utf8;

use super::scan::Dialect;
use super::style::Style;
use super::suspect::may_label_totals;

/// Room for an object. Rows that need more are rare, and gain little.
const ROOM: usize = 16 << 10;

/// What comes before a cell's text, padded so that it is copied in pieces of a fixed length.
struct Lead {
    pieces: Vec<[u8; 16]>,
    len: usize,
}

pub struct Quick {
    leads: Vec<Lead>,
    dialect: Dialect,
    /// The header's cell lengths, as [`lengths`] gives them.
    header: u64,
    json: Box<[u8; ROOM]>,
}

/// A bit for each of the cells' lengths, which rules most rows out as a second header.
#[inline(always)]
pub fn lengths(bits: u64, cell: usize) -> u64 {
    bits | 1 << (cell % 64)
}

/// The top bit of each byte of `word` that is a point or a comma, which differ in one bit.
#[inline(always)]
fn points_and_commas(word: u64) -> u64 {
    const ONES: u64 = u64::MAX / 0xff;
    let differences = (word | (ONES * 2)) ^ (ONES * u64::from(b'.'));
    !(((differences & (ONES * 0x7f)) + ONES * 0x7f) | differences) & (ONES * 0x80)
}

impl Quick {
    /// For a dialect whose quote, if it has one, is `"`.
    pub fn new<'a>(leads: impl Iterator<Item = &'a [u8]>, dialect: Dialect, header: u64) -> Self {
        let piece = |piece: &[u8]| std::array::from_fn(|at| piece.get(at).copied().unwrap_or(0));
        let lead =
            |lead: &[u8]| Lead { pieces: lead.chunks(16).map(piece).collect(), len: lead.len() };
        Quick { leads: leads.map(lead).collect(), dialect, header, json: Box::new([0; ROOM]) }
    }

    /// The length of the row at the start of `text`, without its line end, and its object.
    #[inline]
    pub fn row(&mut self, text: &[u8], styles: &[Style]) -> Option<(usize, &[u8])> {
        let (json, delimiter) = (&mut *self.json, self.dialect.delimiter);
        let (mut at, mut len, mut bits, mut all) = (0, 0, 1, 0);
        // A row with only its first cell filled may be a note.
        let mut has_values = self.leads.len() == 1;
        for (index, (lead, style)) in self.leads.iter().zip(styles).enumerate() {
            if index > 0 {
                (*text.get(at)? == delimiter).then_some(())?;
                at += 1;
            }
            for (index, piece) in lead.pieces.iter().enumerate() {
                *json.get_mut(len + 16 * index..)?.first_chunk_mut()? = *piece;
            }
            len += lead.len;
            let quoted = *text.get(at)? == b'"' && self.dialect.quote.is_some();
            let (start, stop) = (at + usize::from(quoted), if quoted { b'"' } else { delimiter });
            at = start;
            let mut decimal_marks = 0;
            loop {
                let bytes = text.get(at..)?.first_chunk()?;
                *json.get_mut(len..)?.first_chunk_mut()? = *bytes;
                let word = u64::from_le_bytes(*bytes);
                let stops = marks(word, stop);
                let step = stops.trailing_zeros() as usize / 8;
                decimal_marks |= points_and_commas(word) & !stops & stops.wrapping_sub(1);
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
            if is_odd
                || decimal_marks != 0 && style.minds(cell)
                || index == 0 && (cell.is_empty() || may_label_totals(cell))
            {
                return None;
            }
            has_values |= index > 0 && !cell.is_empty();
            (at, bits) = (at + usize::from(quoted), lengths(bits, cell.len()));
        }
        let is_ascii = all & u64::from_le_bytes([0x80; 8]) == 0;
        let is_record = matches!(text.get(at)?, b'\n' | b'\r') && bits != self.header && has_values;
        *json.get_mut(len..)?.first_chunk_mut()? = *b"\"}";
        json[1] = b'{';
        (is_record && (is_ascii || as_utf8(&text[..at]).is_some())).then(|| (at, &json[1..len + 2]))
    }
}
