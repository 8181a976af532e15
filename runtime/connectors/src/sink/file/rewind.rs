//! Cuts the file back to where a checkpoint left it.

use std::fs::OpenOptions;
use std::io::ErrorKind;

use wasmill_engine::connector::OpenContext;
use wasmill_engine::{Error, Result};

use super::{FileMode, FileSink, refusal};

impl FileSink {
    pub(super) fn cut_back(&self, cx: &OpenContext<'_>, is_trial: bool) -> Result {
        let path = self.path.display();
        let refuse = |why: &str| refusal(cx, format!("{path} cannot be cut back: it {why}"));
        let failed = || Error::io(format!("step `{}`: cannot cut {path} back", cx.step));
        let commit = self.restored(cx)?.0.ok_or_else(|| refuse("was not this step's file then"))?;
        if self.mode == FileMode::Append && !cx.checkpointing {
            return Err(refuse("may have the lines of other programs, with `mode = \"append\"`"));
        }
        commit.precedes(&self.path).map_err(failed())?.map_err(|why| refuse(&why))?;
        let file = match OpenOptions::new().write(true).open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            file => file.map_err(failed())?,
        };
        if is_trial || file.metadata().map_err(failed())?.len() <= commit.length() {
            return Ok(());
        }
        file.set_len(commit.length()).and_then(|()| file.sync_all()).map_err(failed())
    }
}
