//! Passes a key's first record, and drops its others for a time.

use wasmill_abi::{Clock, Frame, Frames, Tag, append};
use wasmill_sandbox::Fault;

use super::{Context, Flow, Keyed, NO_KEY, NO_TIME, OnSnapshot, Operator, Signal};
use crate::Result;
use crate::element::StreamElement;
use crate::graph::Dedupe;
use crate::state::{Progress, Store, Ttl, Values};
use crate::time::MAX_TIME;
use crate::value::eight_bytes;

/// A key's value is the time of its last record that passed.
pub struct Deduplicate {
    settings: Dedupe,
    store: Store,
    values: Values,
    watermark: i64,
}

impl Deduplicate {
    pub fn new(settings: Dedupe, store: Store) -> Self {
        let Dedupe { millis, clock, .. } = settings;
        // A duplicate is often sent again later, with the timestamp that it had.
        let millis = if clock == Clock::Event { 2 * millis } else { millis };
        let values = Values::new(Some(Ttl { millis, clock }), false);
        Deduplicate { settings, store, values, watermark: i64::MIN }
    }

    fn record(&mut self, record: Frame<'_>, cx: &mut Context) -> Result {
        let Deduplicate { settings, store, values, watermark } = self;
        let now = values.now(record.time(), *watermark);
        let time = if settings.clock == Clock::Event { record.time() } else { now };
        let (Some(key), Some(time)) =
            (record.key(), time.filter(|it| it.abs_diff(0) <= MAX_TIME as u64))
        else {
            let why = if record.key().is_none() { NO_KEY } else { NO_TIME };
            return cx.fail(record.into(), Fault::new(why));
        };
        let id = values.cache.load(key.into(), store)?;
        match values.cell(id).acc.as_deref().map(eight_bytes).map(i64::from_le_bytes) {
            Some(passed) if time < passed.saturating_add(settings.millis) => {}
            None if settings.clock == Clock::Event && time + settings.millis <= *watermark => {
                values.release(id, store)?;
                let why = "whether it is a duplicate is no longer known";
                cx.too_late(record, *watermark + 1 - time, settings.allows_late, why)?;
            }
            _ => {
                values.set(id, Some(&time.to_le_bytes()), now, store)?;
                append(cx.main(), record.bytes());
            }
        }
        Ok(())
    }

    fn tidy(&mut self, clock: i64) -> Result {
        self.values.sweep(self.watermark, clock, &mut self.store)?;
        self.keep_to_budget()
    }

    fn keep_to_budget(&mut self) -> Result {
        if self.store.must_evict(self.values.memory()) {
            self.store.spill(|store| self.values.evict(store))?;
            self.values.refill(&self.store)?;
        }
        Ok(())
    }
}

impl Operator for Deduplicate {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        self.tidy(cx.time.now)?;
        for frame in Frames::new(input) {
            match StreamElement::decode(frame) {
                StreamElement::Record(record) => self.record(record, cx)?,
                StreamElement::Watermark(watermark) => {
                    self.watermark = self.watermark.max(watermark);
                    cx.watermark(watermark);
                }
                other => cx.forward(other),
            }
        }
        Ok(input.len())
    }

    fn signal(&mut self, _: Signal, cx: &mut Context) -> Result<Flow> {
        self.tidy(cx.time.now).map(|()| Flow::Done)
    }

    fn wakeup(&self) -> Option<i64> {
        self.values.sweep_at(self.watermark)
    }

    fn keyed(&mut self) -> Option<&mut dyn Keyed> {
        Some(self)
    }
}

impl Keyed for Deduplicate {
    fn store(&mut self) -> &mut Store {
        &mut self.store
    }

    fn snapshot(&mut self, done: OnSnapshot) -> Result {
        Ok(self.store.snapshot(|store| self.values.cache.save(store), done)?)
    }

    fn progress(&self) -> Progress {
        Progress::at(self.watermark)
    }

    fn resume(&mut self, progress: Progress) {
        self.watermark = self.watermark.max(progress.watermark);
    }

    fn restore(&mut self, entry: Frame<'_>) -> Result<bool> {
        let Some(key) = entry.key().filter(|_| entry.tag() == Tag::STATE) else { return Ok(false) };
        let Deduplicate { store, values, .. } = self;
        let id = values.restore_key(key, store)?;
        values.set(id, entry.value(), store.written(entry, values.ttl), store)?;
        self.keep_to_budget().map(|()| true)
    }

    fn entries(&self) -> usize {
        self.values.len()
    }
}
