//! One subtask's reading of its row groups. A thread decodes them, and the task emits the rows.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc::{self, Receiver, Sender};
use wasmill_abi::Parts;
use wasmill_abi::attr::Position;
use wasmill_engine::connector::{
    InputStatus, NeededMembers, OpenContext, ReaderStatus, SourceOutput, SourceReader,
};
use wasmill_engine::{Error, Result};
use wasmill_sandbox::Size;

use super::folders::Partitions;
use super::{Assigned, InputFile, Split};
use crate::format::parquet::Rows;
use crate::source::feed::{QUEUED_CHUNKS, spawn};

/// How much of an overlong row its error shows.
const EXCERPT: usize = 1024;

/// Rows that follow each other in a row group, or their totals.
struct Piece {
    rows: Rows,
    /// The group's index, and the byte that it counts as beginning at.
    group: u64,
    start: u64,
    /// How many rows come before these in the group, and in the file.
    in_group: u64,
    in_file: u64,
}

/// `None` is the end of a split.
type Message = Result<Option<Piece>>;

/// What a reading thread works from.
#[derive(Clone)]
struct Decoding {
    step: String,
    partitions: Arc<Partitions>,
    /// `None` if all columns are read.
    needed: Option<Arc<NeededMembers>>,
    max_record: usize,
}

pub fn unreadable(step: &str, file: &InputFile) -> impl FnOnce(io::Error) -> Error + use<> {
    Error::io(format!("step `{step}`: cannot read {}", file.path.display()))
}

impl Decoding {
    fn spawn(&self, assigned: &Assigned) -> Result<Receiver<Message>> {
        let (sender, receiver) = mpsc::channel(QUEUED_CHUNKS);
        let (own, files) = (self.clone(), assigned.files.clone());
        let splits: Vec<_> = assigned.unread().collect();
        spawn(&self.step, move || {
            for split in splits {
                let file = &files[split.file];
                let end = own.read(file, split, &sender).map_err(unreadable(&own.step, file));
                if sender.blocking_send(end.map(|()| None)).is_err() {
                    return;
                }
            }
        })?;
        Ok(receiver)
    }

    fn read(&self, input: &InputFile, split: Split, sender: &Sender<Message>) -> io::Result<()> {
        let (file, constants) = (super::open(input)?, self.partitions.constants(&input.name));
        let mut scan = file.scan(self.needed.as_deref(), &constants, self.max_record)?;
        let (size, groups) = (u128::from(input.size.unwrap_or(0)), file.row_groups());
        let (count, mut before) = (groups.len() as u128, 0);
        for (group, rows) in (0..).zip(groups) {
            let start = (u128::from(group) * size / count) as u64;
            let mut in_group = split.done.filter(|done| done.0 == group).map_or(0, |done| done.1);
            let skipped = in_group;
            let send = |rows: Rows| {
                let (count, in_file) = (rows.span(), before + in_group);
                let piece = Piece { rows, group, start, in_group, in_file };
                in_group += count;
                match sender.blocking_send(Ok(Some(piece))) {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(_) => ControlFlow::Break(()),
                }
            };
            if (split.start..split.end).contains(&start)
                && skipped < rows
                && scan.read(group as usize, skipped, send)?.is_break()
            {
                break;
            }
            before += rows;
        }
        Ok(())
    }
}

pub struct ParquetReader {
    assigned: Assigned,
    decoding: Decoding,
    /// `None` once it is stopped.
    messages: Option<Receiver<Message>>,
    /// The piece at hand, and how many of its rows have been emitted.
    piece: Option<(Piece, usize)>,
    unread: u64,
}

impl ParquetReader {
    pub fn new(
        assigned: Assigned,
        partitions: Arc<Partitions>,
        cx: &OpenContext<'_>,
    ) -> Result<Self> {
        let decoding = Decoding {
            step: cx.step.to_owned(),
            partitions,
            needed: cx.needed.clone(),
            max_record: cx.max_record,
        };
        Ok(ParquetReader {
            messages: Some(decoding.spawn(&assigned)?),
            unread: assigned.unread_bytes(),
            piece: None,
            assigned,
            decoding,
        })
    }

    /// Emits rows of the piece at hand, and moves the split past them.
    fn emit(&mut self, out: &mut SourceOutput<'_>) -> Result {
        let (Some((piece, next)), Some((split, origin))) =
            (&mut self.piece, self.assigned.splits.front_mut())
        else {
            return Ok(());
        };
        let (origin, max_record) = (*origin, self.decoding.max_record);
        let position = |row: u64| Position { origin, offset: piece.in_file + row + 1 }.encode();
        // A checkpoint can have all of a piece's totals or none, since they share its rows.
        for (index, weight) in piece.rows.weights.iter().enumerate() {
            let (total, attrs) =
                (piece.rows.get(index).unwrap_or_default(), &position(weight.first));
            match total.len() <= max_record {
                true => out.emit_total(Parts { attrs, ..Parts::record(total) }, weight.rows),
                false => fail_overlong(total, attrs, max_record, out)?,
            }
            *next += weight.rows as usize;
        }
        while out.has_room()
            && let Some(row) = piece.rows.get(*next)
        {
            let attrs = &position(*next as u64);
            match row.len() <= max_record {
                true => out.emit(Parts { attrs, ..Parts::record(row) }),
                false => fail_overlong(row, attrs, max_record, out)?,
            }
            *next += 1;
        }
        self.unread -= piece.start - split.start;
        split.start = piece.start;
        split.done = Some((piece.group, piece.in_group + *next as u64));
        self.piece.take_if(|(piece, next)| *next >= piece.rows.count());
        Ok(())
    }
}

#[cold]
fn fail_overlong(row: &[u8], attrs: &[u8], limit: usize, out: &mut SourceOutput<'_>) -> Result {
    let excerpt = row[..EXCERPT.min(limit)].utf8_chunks().next().map_or("", |it| it.valid());
    let why = format!("the row is longer than the `max_record` limit of {}", Size(limit));
    out.fail(Parts { attrs, ..Parts::record(excerpt.as_bytes()) }, why)
}

impl SourceReader for ParquetReader {
    fn poll(&mut self, waker: &Waker, out: &mut SourceOutput<'_>) -> Result<InputStatus> {
        let (Some(messages), Some(&(split, _))) =
            (&mut self.messages, self.assigned.splits.front())
        else {
            return Ok(InputStatus::EndOfInput);
        };
        if self.assigned.announce(out) {
            return Ok(InputStatus::MoreAvailable);
        } else if self.decoding.needed.take_if(|needed| needed.names().is_none()).is_some() {
            // A tap shows whole records, so what has been decoded for none is decoded again.
            self.piece = None;
            *messages = self.decoding.spawn(&self.assigned)?;
        }
        if self.piece.is_none() {
            let Poll::Ready(message) = messages.poll_recv(&mut Context::from_waker(waker)) else {
                return Ok(InputStatus::NothingAvailable);
            };
            match message.ok_or_else(|| Error::Internal("a reading thread has ended".into()))?? {
                Some(piece) => self.piece = Some((piece, 0)),
                None => {
                    self.unread -= split.end.saturating_sub(split.start);
                    self.assigned.finish_split(out);
                }
            }
        }
        self.emit(out).map(|()| InputStatus::MoreAvailable)
    }

    fn stop(&mut self, _drain: bool) {
        self.messages = None;
    }

    fn status(&self) -> ReaderStatus {
        let is_empty = self.assigned.splits.is_empty();
        ReaderStatus { is_empty, unread_bytes: self.unread, ..ReaderStatus::default() }
    }

    fn snapshot(&self) -> Option<Vec<u8>> {
        self.assigned.snapshot()
    }
}
