//! Cuts a large commit into pieces of whole rows, so that a rotation between two divides no record.

use std::io::{self, BufRead, Read};

use crate::sink::staging::StagedOutput;

/// How much is read at a time.
const PIECE: u64 = 1 << 20;

/// Whether `rows` of CSV begin inside a quoted field, as those that a resume completes may.
pub fn begins_in_quotes(rows: &StagedOutput) -> io::Result<bool> {
    let (mut reader, mut is_odd) = (rows.reader(), false);
    while let block @ [_, ..] = reader.fill_buf()? {
        is_odd ^= has_odd_quotes(block);
        let len = block.len();
        reader.consume(len);
    }
    Ok(is_odd)
}

fn has_odd_quotes(bytes: &[u8]) -> bool {
    !memchr::memchr_iter(b'"', bytes).count().is_multiple_of(2)
}

/// Gives `write` all of `rows`. For CSV, `in_quotes` says whether they begin inside a quoted field.
pub fn for_each_piece(
    rows: &StagedOutput,
    mut in_quotes: Option<bool>,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let (mut reader, mut piece) = (rows.reader(), Vec::new());
    loop {
        let start = piece.len();
        if (&mut reader).take(PIECE).read_to_end(&mut piece)? < PIECE as usize {
            return write(&piece);
        }
        let new = &piece[start..];
        let end = match &mut in_quotes {
            None => memchr::memrchr(b'\n', new),
            Some(at_end) => {
                *at_end ^= has_odd_quotes(new);
                let mut is_quoted = *at_end;
                memchr::memchr2_iter(b'"', b'\n', new).rfind(|at| {
                    is_quoted ^= new[*at] == b'"';
                    new[*at] == b'\n' && !is_quoted
                })
            }
        };
        if let Some(end) = end {
            write(&piece[..=start + end])?;
            piece.drain(..=start + end);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use wasmill_engine::storage::{FileSystem, Storage};

    use super::*;

    #[test]
    fn a_piece_ends_with_a_row_wherever_the_rows_begin() {
        let storage: Arc<dyn Storage> = Arc::new(FileSystem);
        let long = format!("\"{}\",end\n", "x\n".repeat(PIECE as usize));
        let rows = "1,\"a\n\"\"b\n\",end\n".repeat(200_000) + &long + "2,c,end\n";
        for start in 0..12 {
            let output = StagedOutput::inline(&storage, rows[start..].into());
            let mut pieces = Vec::new();
            for_each_piece(&output, Some(begins_in_quotes(&output).unwrap()), |piece| {
                pieces.push(piece.to_vec());
                Ok(())
            })
            .unwrap();
            assert!(pieces.len() > 2 && pieces.iter().all(|piece| piece.ends_with(b",end\n")));
            assert!(pieces.concat() == rows.as_bytes()[start..]);
        }
    }
}
