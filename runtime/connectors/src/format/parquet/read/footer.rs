//! Reads the metadata at a file's end.

use std::io;

use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use wasmill_sandbox::Size;

use super::{RangeRead, damaged, from_library, thrift};

const MAGIC: &[u8] = b"PAR1";
/// The footer's length, and the magic number.
const TAIL_LEN: u64 = 8;
/// So much is read at once, which mostly has the whole footer.
const FIRST_READ: u64 = 64 << 10;
const MAX_FOOTER: u64 = 256 << 20;
/// The most groups around a column. A list or a map takes two.
const MAX_NESTING: usize = 128;

pub fn read(file: &dyn RangeRead, size: u64) -> io::Result<ParquetMetaData> {
    let end = file.read_range(size.saturating_sub(FIRST_READ)..size)?;
    let len = match *end {
        [_, _, _, _, .., a, b, c, d, b'P', b'A', b'R', b'1'] => u32::from_le_bytes([a, b, c, d]),
        [.., b'P', b'A', b'R', b'E'] => return Err(io::Error::other("it is encrypted")),
        _ if file.read_range(0..size.min(4))? == MAGIC => {
            let why = "it has no Parquet footer, so it is cut short or still being written";
            return Err(io::Error::other(why));
        }
        _ => return Err(io::Error::other("it is not a Parquet file")),
    };
    let len = u64::from(len);
    if len + TAIL_LEN > size {
        return Err(damaged("its footer is longer than the file"));
    } else if len > MAX_FOOTER {
        let why = format!("its footer is larger than {}", Size(MAX_FOOTER as usize));
        return Err(io::Error::other(why));
    }
    let footer = match end.len().checked_sub((len + TAIL_LEN) as usize) {
        Some(start) => end.slice(start..start + len as usize),
        None => file.read_range(size - TAIL_LEN - len..size - TAIL_LEN)?,
    };
    if is_too_deep(&footer) {
        let why = format!("its columns are nested more than {MAX_NESTING} levels deep");
        return Err(io::Error::other(why));
    }
    let options = ParquetMetaDataOptions::new()
        .with_encoding_stats_as_mask(true)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&options))
        .map_err(from_library)
}

/// The schema is a tree in a list, which the library follows by recursion with no limit.
fn is_too_deep(footer: &[u8]) -> bool {
    // For each open group, how many of its children have not begun.
    let mut open: Vec<i64> = Vec::new();
    thrift::visit_integers(footer, |path, value| {
        // An element of the schema has a physical type, or else a number of children.
        if let ([2, 1], _) | ([2, 5], 1..) = (path, value) {
            while open.pop_if(|children| *children == 0).is_some() {}
            if let Some(children) = open.last_mut() {
                *children -= 1;
            }
            open.extend((path[1] == 5).then_some(value));
        }
        path[0] <= 2 && open.len() <= MAX_NESTING
    });
    open.len() > MAX_NESTING
}
