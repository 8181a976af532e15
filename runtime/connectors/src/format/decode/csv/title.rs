//! Tells a header from the title or the notes above it.

use super::sample::{Row, is_figure, width};

/// What stands for a missing number, in small letters.
const GAPS: [&str; 10] = ["", "-", "?", "n/a", "#n/a", "na", "nan", "null", "none", "unknown"];

/// Whether `rows[at]` is a header, and the rows above it a title or notes.
pub fn is_under_title(rows: &[Row], at: usize) -> bool {
    let (above, header, body) = (&rows[..at], &rows[at], &rows[at + 1..]);
    let fitting = body.iter().filter(|row| row.fits(&header.cells)).count();
    let has_body = 2 * fitting > body.len()
        || body.is_empty() && (header.follows_blank || header.filled() > 2);
    if !has_body || header.misquoted || header.cells.iter().any(|cell| is_figure(cell)) {
        return false;
    }
    let is_full = header.filled() > 1 && header.filled() == width(&header.cells) && fitting > 0;
    let over_figures = is_full && heads_figures(header, body);
    // In some files a blank line follows every row.
    let is_set_off = is_full && header.follows_blank && !body[0].follows_blank;
    let is_note = |row: &Row| {
        let is_repeated = header.cells.iter().all(|name| name.is_empty() || row.has(name));
        let is_label = at == 1 || row.cells[0].ends_with(':');
        row.is_sparse_beside(header)
            || header.follows_blank && row.filled() < header.filled() && row.filled() <= 2
            // A few odd rows at the end must not make notes of the table above them.
            || is_full && !row.fits(&header.cells) && (over_figures || fitting >= at)
            || is_label && !is_repeated && (over_figures || is_set_off)
    };
    above.iter().all(is_note)
}

/// Whether `header` has a word above a column that is otherwise figures.
fn heads_figures(header: &Row, body: &[Row]) -> bool {
    let is_gap = |cell: &str| GAPS.contains(&&*cell.to_lowercase());
    header.cells.iter().enumerate().filter(|(_, name)| !is_gap(name)).any(|(at, name)| {
        let rows = body.iter().filter(|row| row.fits(&header.cells) && row.cells != header.cells);
        let cells: Vec<_> = rows.map(|row| &row.cells[at]).filter(|cell| !is_gap(cell)).collect();
        // One figure under a letter or a sign is too little to go by.
        let least = if name.chars().filter(|c| c.is_alphabetic()).count() > 2 { 1 } else { 2 };
        name.contains(char::is_alphabetic)
            && cells.len() >= least
            && cells.iter().all(|cell| is_figure(cell))
    })
}
