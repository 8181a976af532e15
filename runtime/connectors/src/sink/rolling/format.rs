//! What a rolling sink asks of a format.

use std::io::{self, Write};

use wasmill_abi::{Frame, ValueType};
use wasmill_engine::Result;
use wasmill_engine::connector::OpenContext;

use super::Rows;

/// A format whose files are written whole, from rows that were staged one by one.
pub trait FileFormat: Send + Sync {
    /// Checkpoints hold it, so that no format is given the rows or the state of another.
    fn name(&self) -> &'static str;

    /// The one of the restored subtasks' states that serves the rows of all, if there is such a one.
    fn common_state<'a>(&self, _saved: &[&'a [u8]]) -> Option<&'a [u8]> {
        None
    }

    /// One encoder for each subtask. `saved` has the [state](RowEncoder::state) of each subtask of
    /// the restored job, and is empty on a fresh start.
    fn encoders(&self, cx: &OpenContext<'_>, saved: &[&[u8]]) -> Result<Vec<Box<dyn RowEncoder>>>;

    /// Writes a file, on a thread that may block. `state` is that of the rows' encoder, from some
    /// time after the last of them. There may be no rows.
    fn write_file(&self, state: &[u8], rows: &Rows, out: &mut (dyn Write + Send))
    -> io::Result<()>;
}

/// Turns one subtask's records into staged rows. Checkpoints hold both rows and state.
pub trait RowEncoder: Send {
    /// Appends a record's row. An error is why the record is rejected.
    fn encode(
        &mut self,
        record: Frame<'_>,
        value_type: ValueType,
        out: &mut Vec<u8>,
    ) -> Result<(), String>;

    /// What else it takes to write a file of the rows so far, such as a header or a schema.
    fn state(&mut self) -> Vec<u8> {
        Vec::new()
    }

    /// The same, for files that are now complete.
    fn seal(&mut self) -> Vec<u8> {
        self.state()
    }

    /// A batch has ended. An error is what is wrong with the records so far as a whole.
    fn check(&mut self) -> Result<(), String> {
        Ok(())
    }

    /// The records have ended. An error is what is wrong with them as a whole.
    fn finish(&mut self) -> Result<(), String> {
        Ok(())
    }
}
