//! Knows the rows that are well formed and yet may be no records. They fail, unless the job says
//! what they are.

use wasmill_engine::value::plain_number;

use super::sample::{DELIMITERS, ROWS, Row, has_delimiter, is_figure, is_number};
use super::scan::{Cell, Scanner};

/// What spreadsheets and statistics offices call a row of sums, in small letters.
#[rustfmt::skip]
const TOTALS: [&str; 32] = [
    "total", "totals", "subtotal", "sub-total", "sum", "average", "overall", "summe", "summa",
    "zwischensumme", "gesamt", "gesamtsumme", "gesamtergebnis", "insgesamt", "totale", "totaal",
    "totalt", "totaux", "somme", "suma", "razem", "celkem", "toplam", "yhteensä", "összesen",
    "итого", "всего", "合计", "合計", "总计", "總計", "합계",
];

/// The first three bytes of a word, whatever its letter case.
const fn stem(word: &[u8]) -> u32 {
    let [a, b, c, ..] = *word else { return 0 };
    u32::from_le_bytes([a, b, c, 0]) | 0x20_20_20
}

const STEMS: [u32; TOTALS.len()] = {
    let (mut stems, mut at) = ([0; TOTALS.len()], 0);
    while at < stems.len() {
        stems[at] = stem(TOTALS[at].as_bytes());
        at += 1;
    }
    stems
};

/// Whether a row's first filled cell may label it as totals. It is quick to ask.
#[inline(always)]
pub fn may_label_totals(cell: &[u8]) -> bool {
    let ending = cell.strip_suffix(b":").unwrap_or(cell).last_chunk::<5>();
    STEMS.contains(&stem(cell)) || ending.is_some_and(|word| word.eq_ignore_ascii_case(b"total"))
}

/// What a table's first rows say of its totals.
pub struct Totals {
    /// The line of one that has the sum of a column, and is the last or has a label like Total.
    pub sum_line: Option<u64>,
    /// Whether they are many and each has a first cell, so that a later row without one stands out.
    are_labelled: bool,
}

impl Totals {
    pub fn new(body: &[Row]) -> Self {
        let rows: Vec<_> = body.iter().filter(|row| row.filled() > 1 || row.has_figure()).collect();
        let has_sum = |at: &usize| {
            let mut columns =
                (0..rows[*at].cells.len()).flat_map(|column| [(column, '.'), (column, ',')]);
            columns.any(|(column, mark)| {
                let number = |row: &&Row| plain_number(row.cells.get(column)?, mark)?.parse().ok();
                let parts = rows[..*at].iter().filter_map(number).filter(|n: &f64| *n != 0.0);
                // Two numbers often add up to a third by chance.
                number(&rows[*at]).is_some_and(|n| (n - parts.clone().sum::<f64>()).abs() < 1e-6)
                    && parts.count() > 2
            })
        };
        let is_named = |at: &usize| TOTALS.contains(&&*rows[*at].cells[0].to_lowercase());
        let mut candidates = (0..rows.len()).filter(|at| at + 1 == rows.len() || is_named(at));
        Totals {
            sum_line: candidates.find(has_sum).map(|at| rows[at].start.line),
            are_labelled: rows.len() > ROWS / 2
                && rows.iter().rev().skip(1).all(|row| !row.cells[0].is_empty()),
        }
    }

    /// Whether a row looks like one of totals. A shop may be called Total, so a row that has all
    /// its cells is suspect only as the table's first or last.
    pub fn has(&self, line: u64, cells: &[&str], is_first: bool, is_last: bool) -> bool {
        let is_empty = |cell: &&str| matches!(*cell, "" | "-");
        let Some(last_number) = cells.iter().rposition(|cell| is_number(cell)) else {
            return false;
        };
        let has_gap = cells[..last_number].iter().any(is_empty);
        let mut words = cells.iter().filter(|cell| !is_empty(cell) && !is_number(cell));
        let label = words.next().unwrap_or(&"").trim_matches([':', '*', ' ']).to_lowercase();
        let is_bare = words.next().is_none();
        let is_word = TOTALS.contains(&&*label);
        let is_subtotal = label != "total" && label.ends_with("total");
        let is_labelled = is_word || is_subtotal || label.starts_with("total ");
        let has_sum = self.sum_line == Some(line);
        let stands_out =
            label.is_empty() && has_gap && (self.are_labelled || cells.starts_with(&["", ""]));
        let is_at_edge = is_last || is_first && is_word;
        is_last && (has_sum && has_gap || stands_out)
            || is_labelled && has_sum
            || is_labelled && is_bare && (has_gap || is_subtotal)
            || is_labelled && is_at_edge && (is_bare || has_gap)
    }
}

/// Whether the one cell of a row reads like a footer or a heading. It takes more to tell that from
/// missing values where the row `is_padded` with empty cells, as spreadsheets pad all rows.
pub fn is_note(text: &str, is_padded: bool) -> bool {
    let words = text.split(' ').count();
    let has_marks = has_delimiter(text.as_bytes()) || !text.starts_with(char::is_alphanumeric);
    text.contains(": ")
        || text.ends_with(':')
        || text.starts_with(['*', '©'])
        || words > 5
        || !is_padded && !is_figure(text) && (has_marks || words > 2)
}

/// A delimiter that would part the one cell of a row into `width` of them.
pub fn hidden_delimiter(text: &str, width: usize) -> Option<char> {
    let parts = |delimiter: &char| {
        text.split(*delimiter).filter(|part| !part.starts_with(' ')).count() == width
    };
    DELIMITERS.into_iter().map(char::from).find(parts)
}

/// Whether two lone quotes, such as ditto marks or inches, may have made one cell of all between
/// them: without quoting, the row's first and last lines would each have `width` cells.
pub fn has_stray_quotes(row: &[u8], scanner: &Scanner, width: usize) -> bool {
    let delimiter = scanner.dialect.delimiter;
    let hides_cells = |cell: &Cell| {
        let text = cell.of(row);
        let has = |pair: [u8; 2]| text.windows(2).any(|found| found == pair);
        let is_spaced = delimiter == b'\t' || row[..cell.start].ends_with(b" \"");
        let is_meant = has(*b"\"\"") || has([delimiter, b' ']) && !is_spaced;
        let is_odd = scanner.breaks > 0 || delimiter == b'\t' || text.starts_with(&[delimiter]);
        cell.quoted && text.contains(&delimiter) && is_odd && !is_meant
    };
    let is_row = |line: &[u8]| memchr::memchr_iter(delimiter, line).count() + 1 == width;
    let mut lines = row.split(|byte| matches!(byte, b'\n' | b'\r'));
    scanner.cells.iter().any(hides_cells)
        && [lines.next(), lines.next_back()].into_iter().flatten().all(is_row)
}
