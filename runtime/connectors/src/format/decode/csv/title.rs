//! Tells a header from the title or the notes above it. A full first line is never taken for a title.

use super::sample::{Row, is_number};

/// The index of the header, where the job does not say which row it is.
pub fn find_header(rows: &[Row]) -> usize {
    let first = usize::from(begins_with_comment(rows));
    (first + 1..rows.len()).find(|at| is_under_title(&rows[first..], at - first)).unwrap_or(first)
}

/// Whether the row below the one that [`find_header`] gave may as well be the header.
pub fn is_in_doubt(header: &Row, body: &[Row]) -> bool {
    let [next, below @ ..] = body else { return false };
    let leaves_nameless =
        header.cells.iter().zip(&next.cells).skip(1).any(|(a, b)| a.is_empty() && !b.is_empty());
    let is_sparse = leaves_nameless && 2 * header.filled() <= next.filled();
    let looks_like_title = leaves_nameless || is_label(header) || is_prose(header, next);
    let may_be_title = header.is_comment || looks_like_title && are_figures(below);
    is_sparse || may_be_title && next.filled() > 1 && !next.has_figure()
}

/// Whether the first row is a comment, and no header like `# x,y` or `# of items,shop`.
fn begins_with_comment(rows: &[Row]) -> bool {
    let [first, next, below @ ..] = rows else { return false };
    let could_name = first.filled() >= next.filled() && !is_prose(first, next);
    let is_first_line = first.start.line == 1 && !first.has_figure();
    let is_over_data =
        next.has_figure() || first.filled() > 1 && (is_first_line || !are_figures(below));
    first.is_comment && !(could_name && is_over_data)
}

/// Whether `rows[at]` is a header, and the rows above it a title or notes.
fn is_under_title(rows: &[Row], at: usize) -> bool {
    let (above, header, body) = (&rows[..at], &rows[at], &rows[at + 1..]);
    if header.filled() < 2 || header.is_comment || header.misquoted || is_label(header) {
        return false;
    }
    // A narrower table above it has records, as where files were joined after one gained a column.
    let has_number = |row: &Row| !is_label(row) && row.cells.iter().any(|cell| is_number(cell));
    let is_table = above[0].filled() > 1
        && (at > 2 && above[1..].iter().all(has_number)
            || above[0].cells.iter().all(|name| header.has(name)));
    // As in `name` above `ann,SW1A`: a header that is too short, and no title.
    let first = &above[0].cells[0];
    if first.starts_with(char::is_lowercase)
        && !first.contains([' ', ':'])
        && !rows[1].follows_blank
    {
        return false;
    }
    let is_note = |(index, row): (usize, &Row)| {
        // A first column of row labels often has no name.
        let is_alone =
            row.filled() == 1 && !matches!(&row.cells[..], [first, _] if first.is_empty());
        let is_narrow = row.filled() < header.filled();
        let is_marked = row.cells[0].starts_with('#') || row.is_comment;
        is_alone
            || is_marked && (index > 0 || is_narrow || row.has_figure())
            || is_label(row) && (at > 1 || is_narrow || header.follows_blank)
            || is_prose(row, header) && (index > 0 || is_narrow || header.follows_blank)
            || is_narrow && row.filled() <= 3 && header.follows_blank && !is_table
    };
    let fitting = body.iter().filter(|row| row.fit(&header.cells) > 0).count();
    // Else it may be the first row with a comma in a table of one column.
    let stands_out = header.follows_blank || above[0].cells.len() > 1 || are_figures(body);
    (2 * fitting > body.len() || body.is_empty())
        && body.first().is_none_or(|next| next.cells.len() > 1)
        && stands_out
        && !header.has_figure()
        && above.iter().enumerate().all(is_note)
}

/// Whether most of `rows` have a number or a date.
fn are_figures(rows: &[Row]) -> bool {
    2 * rows.iter().filter(|row| row.has_figure()).count() > rows.len()
}

/// As in `Sales report, March` above `shop,amount`.
fn is_prose(row: &Row, below: &Row) -> bool {
    row.is_spaced && !below.is_spaced && row.cells.iter().any(|cell| cell.contains(' '))
}

/// As in `Region:,North`.
fn is_label(row: &Row) -> bool {
    row.filled() == 2 && row.cells[0].ends_with(':') && !row.cells[1].ends_with(':')
}
