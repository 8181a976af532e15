//! One file, as the task knows it: its decoder, and how far that has come.

use std::time::Duration;

use wasmill_engine::Result;
use wasmill_engine::connector::SourceOutput;
use wasmill_engine::element::{PartitionId, PartitionStatus, StreamStatus};

use super::state::{FileState, Position};
use super::tailed::epoch_time;
use crate::format::{Bookmark, DecodeStatus, Input, Signature};
use crate::source::feed::Intake;
use crate::source::origins::OriginRegistry;

pub struct Followed {
    /// Where the decoder began, and what has been learnt since.
    from: Position,
    /// `None` until it is needed, and after the file's end.
    intake: Option<Intake>,
    /// The offset of the next byte that the decoder needs, and the byte before it.
    offset: u64,
    last_byte: u8,
    /// Whether the decoder has had all that the file was seen to have.
    is_caught_up: bool,
    /// Whether nobody was writing the file after that.
    pub is_closed: bool,
    /// The epoch time at which it last gave records, or else began to hold the watermark.
    heard_at: Duration,
}

impl Followed {
    pub fn new(mut from: Position) -> Self {
        from.given = Some(from.given());
        let offset = from.resume_at();
        Followed {
            from,
            intake: None,
            offset,
            last_byte: b'\n',
            is_caught_up: false,
            is_closed: false,
            heard_at: Duration::ZERO,
        }
    }

    pub fn position(&self) -> Position {
        let Some(Intake { decoder, .. }) = &self.intake else { return self.from.clone() };
        let Bookmark { start, done } = decoder.bookmark();
        let lines = self.from.lines + decoder.lines_before_bookmark();
        Position { start, done, lines, ..self.from.clone() }
    }

    pub fn update(&mut self, state: FileState, registry: &OriginRegistry) {
        if let Some(intake) = &mut self.intake {
            registry.rename(intake, &state.name);
        }
        (self.from.file, self.from.ended) = (state, false);
    }

    fn intake(&mut self, registry: &OriginRegistry) -> &mut Intake {
        self.intake.get_or_insert_with(|| {
            let mut intake =
                registry.enter(&self.from.file.name, self.from.bookmark(), self.from.lines);
            intake.decoder.is_followed = true;
            intake
        })
    }

    pub fn hold(&mut self, registry: &OriginRegistry, out: &mut SourceOutput<'_>) {
        self.intake(registry);
        self.heard_at = epoch_time();
        self.tell(PartitionStatus::Opened, out);
    }

    pub fn tell(&self, status: PartitionStatus, out: &mut SourceOutput<'_>) {
        if let Some(Intake { origin, base, .. }) = self.intake {
            out.status(StreamStatus::Partition(PartitionId { origin, base }, status));
        }
    }

    /// Says that all of it has been read, and that it has not changed for so long. Quiet is counted
    /// from a partition's last record, and this run may have read that only now.
    pub fn tell_quiet(&self, quiet: Duration, out: &mut SourceOutput<'_>) {
        let time = self.heard_at.saturating_add(quiet).as_millis();
        self.tell(PartitionStatus::CaughtUp(time.try_into().unwrap_or(i64::MAX)), out);
    }

    /// Takes the content from `offset` on, which may begin before the decoder's place.
    pub fn push(
        &mut self,
        offset: u64,
        mut bytes: Vec<u8>,
        has_more: bool,
        registry: &OriginRegistry,
        out: &mut SourceOutput<'_>,
    ) -> Result {
        bytes.drain(..bytes.len().min(self.offset.saturating_sub(offset) as usize));
        self.check_line_end(&bytes, registry, out)?;
        self.offset += bytes.len() as u64;
        self.last_byte = bytes.last().copied().unwrap_or(self.last_byte);
        self.is_caught_up = !has_more;
        self.is_closed &= bytes.is_empty();
        self.intake(registry)
            .decoder
            .push(bytes, if has_more { Input::Open } else { Input::Paused });
        Ok(())
    }

    /// Fails what `bytes` add to a line that was given without its line end. The decoder skips that.
    fn check_line_end(
        &mut self,
        bytes: &[u8],
        registry: &OriginRegistry,
        out: &mut SourceOutput<'_>,
    ) -> Result {
        let Some((end, line)) = self.from.unended else { return Ok(()) };
        let rest = bytes.get(end.saturating_sub(self.offset) as usize..).unwrap_or_default();
        if rest.is_empty() {
            return Ok(());
        }
        self.from.unended = None;
        let added = rest.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        if added.iter().all(|byte| *byte == 0) {
            return Ok(());
        }
        let why = "this was added to a line that had been read as whole, since nobody was writing \
                   the file; have the writer end each line, or keep the file open";
        let (line, added) = (line.wrapping_sub(self.from.lines), String::from_utf8_lossy(added));
        self.intake(registry).fail(line, added.as_bytes(), why.into(), out)
    }

    /// Has the decoder give a last line that has no line end.
    pub fn end_line(&mut self) {
        self.is_closed = false;
        let line = self.open_line();
        if let Some(intake) = self.intake.as_mut().filter(|_| line.is_some())
            && intake.decoder.end_line()
        {
            self.from.unended = line;
        }
    }

    pub fn end(&mut self) {
        // A decoder that has not had all content must not take its place for the end.
        let is_whole = self.offset >= self.from.file.len() && !self.from.file.has_more;
        self.from.unended = self.open_line().filter(|_| is_whole).or(self.from.unended);
        if let Some(intake) = &mut self.intake {
            intake.decoder.push(Vec::new(), if is_whole { Input::Ended } else { Input::Cut });
        }
    }

    /// The end and the number of the line that the decoder is inside.
    fn open_line(&self) -> Option<(u64, u64)> {
        let decoder = &self.intake.as_ref()?.decoder;
        // So few bytes may not have been decoded, since they may begin a mark.
        let is_held = self.offset < Signature::LEN as u64 && self.last_byte.is_ascii_graphic();
        let is_open = decoder.is_inside_row() || is_held && self.from.given < Some(self.offset);
        is_open.then(|| (self.offset, self.from.lines + decoder.line()))
    }

    /// Gives the decoder a turn, and returns whether it needs another.
    pub fn decode(
        &mut self,
        registry: &OriginRegistry,
        out: &mut SourceOutput<'_>,
    ) -> Result<bool> {
        let Some(intake) = &mut self.intake else {
            self.from.ended = true;
            return Ok(false);
        };
        let progress = intake.run(out).map_err(|error| registry.blame(intake, error))?;
        if progress == DecodeStatus::Busy {
            return Ok(true);
        }
        intake.decoder.trim();
        self.heard_at = epoch_time();
        let is_flushed = self.from.unended.is_some_and(|(end, _)| end == self.offset);
        if is_flushed || self.open_line().is_none() {
            self.from.given = self.from.given.max(Some(self.offset));
        }
        if progress == DecodeStatus::Done {
            self.close(registry, out);
        }
        Ok(false)
    }

    /// Drops the decoder, and keeps its place.
    pub fn close(&mut self, registry: &OriginRegistry, out: &mut SourceOutput<'_>) {
        self.tell(PartitionStatus::Ended, out);
        if let Some(intake) = &self.intake {
            registry.leave(intake);
        }
        *self = Followed::new(Position { ended: true, ..self.position() });
    }

    /// Its name, if all that is left of it is part of a line.
    pub fn unfinished(&self) -> Option<&str> {
        (self.is_caught_up && self.open_line().is_some()).then_some(&self.from.file.name)
    }
}
