//! Sets the library up to decode one row group.

use std::io;
use std::sync::Arc;

use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Encoding;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::chunk::{Chunk, MAX_PAGE};
use super::layout::Layout;
use super::{ParquetFile, damaged, from_library};

/// A batch has about so many bytes, and at most so many rows.
const BATCH_SIZE: u64 = 4 << 20;
const BATCH_ROWS: u64 = 8192;
/// How many bytes are read ahead in all columns together, and the least and the most for one.
const READ_AHEAD: u64 = 32 << 20;
const COLUMN_READ_AHEAD: (u64, u64) = (16 << 10, 4 << 20);

pub struct RowGroup<'a> {
    pub file: &'a ParquetFile,
    pub layout: &'a Layout,
    pub metadata: &'a RowGroupMetaData,
}

impl RowGroup<'_> {
    pub fn batches(&self) -> io::Result<ParquetRecordBatchReader> {
        let rows = self.metadata.num_rows();
        if self.metadata.columns().iter().any(|column| column.num_values() < rows) {
            return Err(damaged("a row group has more rows than values"));
        }
        let columns = || self.layout.leaves.iter().map(|(leaf, _)| self.metadata.column(*leaf));
        let size = columns().map(decoded_size).fold(0, u64::saturating_add);
        let row_size = (size / rows.unsigned_abs().max(1)).max(1);
        if row_size > MAX_PAGE as u64 {
            return Err(io::Error::other("its rows are too large to be read"));
        }
        let fields = self.layout.with_dictionaries(columns().map(is_all_dictionary));
        let levels = parquet_to_arrow_field_levels(
            &self.layout.schema,
            ProjectionMask::all(),
            Some(&fields),
        );
        let batch = (BATCH_SIZE / row_size).clamp(1, BATCH_ROWS) as usize;
        levels
            .and_then(|it| {
                ParquetRecordBatchReader::try_new_with_row_groups(&it, self, batch, None)
            })
            .map_err(from_library)
    }
}

/// Roughly. Values that repeat take no room in a file.
fn decoded_size(column: &ColumnChunkMetaData) -> u64 {
    let width = u64::from(column.column_descr().type_length().max(8).unsigned_abs());
    let values = column.num_values().unsigned_abs().saturating_mul(width);
    values.max(column.uncompressed_size().unsigned_abs())
}

/// If it is not, the library would build a dictionary for each batch.
fn is_all_dictionary(column: &ColumnChunkMetaData) -> bool {
    let encodings = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];
    match column.page_encoding_stats_mask() {
        Some(of_data) => encodings.into_iter().any(|it| of_data.is_only(it)),
        None => encodings.into_iter().any(|it| column.encodings_mask().is_set(it)),
    }
}

impl RowGroups for RowGroup<'_> {
    fn num_rows(&self) -> usize {
        self.metadata.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let (leaves, (least, most)) = (&self.layout.leaves, COLUMN_READ_AHEAD);
        let column = self.metadata.column(leaves[leaf].0);
        let read_ahead = (READ_AHEAD / leaves.len() as u64).clamp(least, most);
        let chunk = Chunk::new(self.file.bytes.clone(), self.file.size, column, read_ahead)?;
        let pages = SerializedPageReader::new(Arc::new(chunk), column, self.num_rows(), None)?;
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.file.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
