//! Session windows. In one segment a key works on one session, whose bounds stay a draft until the
//! commit.
//!
//! A session's row is named by its origin, the time of the record that began it. That lies within
//! the session, so a key's rows are in order, and it stays the same as the session grows.

use std::ops::Range;

use smallvec::SmallVec;
use wasmill_abi::attr::Window;
use wasmill_abi::{Frame, Parts, Tag};

use super::fired::FiredSessions;
use super::window::in_window;
use super::{Accumulators, Arrival, BatchPlan, Emitter, Placement, Timing, WindowState};
use crate::Result;
use crate::operator::guest::with_scope;
use crate::state::entry::{self, SCOPE_ATTR};
use crate::state::row::{Fields, Row, RowKey, SessionMeta, Value, long_key, table};
use crate::state::{self, Blob, KeyTable, Progress, Queue, Queued, Store, named};

/// When to look at a session. It is not moved as the session grows, but when its time has come.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Due {
    time: i64,
    serial: u64,
    key: Blob,
    origin: i64,
}

impl Queued for Due {
    fn row_key(&self) -> RowKey {
        let prefix = RowKey::of(table::DUE_SESSIONS).time(self.time);
        prefix.bytes(&self.serial.to_be_bytes()).key(&self.key).time(self.origin)
    }

    fn key(&self) -> &Blob {
        &self.key
    }

    fn from_row(key: &[u8], value: &[u8]) -> state::Result<Self> {
        let mut fields = Fields::of(key);
        let (time, serial) = (fields.time()?, u64::from_be_bytes(fields.take()?));
        Ok(Due { time, serial, key: fields.key(value)?, origin: fields.time()? })
    }
}

/// A session that is in the store.
struct Stored {
    origin: i64,
    meta: SessionMeta,
    row: Blob,
}

impl Stored {
    fn parse((key, row): Row) -> state::Result<Self> {
        let origin = Fields(&key[key.len().saturating_sub(8)..]).time()?;
        Ok(Stored { origin, meta: Value::parse(&row)?.meta, row })
    }

    fn acc(&self) -> &[u8] {
        Value::<SessionMeta>::parse(&self.row).ok().and_then(|it| it.state).unwrap_or_default()
    }
}

struct Draft {
    key: u32,
    origin: i64,
    bounds: Range<i64>,
    /// The sessions that it replaces, in order. It goes on as the first.
    merged: SmallVec<[Stored; 1]>,
    /// How far it can grow without touching another session of the key.
    room: Range<i64>,
    serial: u64,
    firings: u32,
    /// Whether its end has passed, so that it fires with its one record.
    overdue: bool,
}

pub struct SessionWindows {
    gap: i64,
    lateness: i64,
    /// The run of each key in the plan.
    runs: KeyTable<Option<u32>>,
    drafts: Vec<Draft>,
    /// No draft is due before this.
    drafts_due: Option<i64>,
    due: Queue<Due>,
    serial: u64,
    len: usize,
    /// Where a late record fails the job, so does one that would split a session in two.
    fired: Option<FiredSessions>,
    attrs: Vec<u8>,
}

fn row_key(key: &[u8], origin: i64) -> RowKey {
    RowKey::of(table::SESSIONS).key(key).time(origin)
}

fn row(key: &[u8], meta: SessionMeta, acc: &[u8]) -> Blob {
    Value { meta, state: Some(acc), long_key: long_key(key) }.to_blob()
}

impl SessionWindows {
    pub fn new(gap: i64, timing: Timing) -> Self {
        SessionWindows {
            gap,
            lateness: timing.lateness,
            runs: KeyTable::default(),
            drafts: Vec::new(),
            drafts_due: None,
            due: Queue::new(RowKey::of(table::DUE_SESSIONS)),
            serial: 0,
            len: 0,
            fired: timing.fails_late.then(|| FiredSessions::new(gap)),
            attrs: Vec::new(),
        }
    }

    fn due(&self, draft: &Draft) -> i64 {
        draft.bounds.end - 1 + if draft.overdue { self.lateness } else { 0 }
    }

    /// The session that a record of `key` would make, with every one that it touches.
    fn draft(
        &self,
        key: u32,
        own: Range<i64>,
        watermark: i64,
        store: &Store,
    ) -> state::Result<Draft> {
        let (mut merged, mut room) = (SmallVec::<[Stored; 1]>::new(), i64::MIN..i64::MAX);
        let all = RowKey::of(table::SESSIONS).key(self.runs.key(key)).subtree();
        let mut sessions = store.scan_back(&all).map(|row| Stored::parse(row?));
        let mut next = sessions.next().transpose()?;
        // A record mostly belongs at the key's end. If not, this goes straight to its place.
        let mut earlier: Box<dyn Iterator<Item = _>> = Box::new(sessions);
        if next.as_ref().is_some_and(|last| last.meta.start > own.end) {
            let split = all.start.clone().time(own.end + 1);
            for later in store.scan(&(split.clone()..all.end)) {
                let later = Stored::parse(later?)?;
                if later.meta.start > own.end {
                    room.end = later.meta.start;
                    break;
                }
                merged.push(later);
            }
            earlier = Box::new(store.scan_back(&(all.start..split)).map(|row| Stored::parse(row?)));
            next = earlier.next().transpose()?;
        }
        while let Some(session) = next {
            if session.meta.end < own.start {
                room.start = session.meta.end;
                break;
            }
            merged.insert(0, session);
            next = earlier.next().transpose()?;
        }
        let metas = || merged.iter().map(|session| session.meta);
        let start = metas().map(|it| it.start).fold(own.start, i64::min);
        let end = metas().map(|it| it.end).fold(own.end, i64::max);
        Ok(Draft {
            key,
            origin: merged.first().map_or(own.start, |first| first.origin),
            bounds: start..end,
            room,
            serial: metas().map(|it| it.serial).fold(self.serial, u64::min),
            firings: metas().map(|it| it.firings).max().unwrap_or(0),
            overdue: end - 1 <= watermark,
            merged,
        })
    }

    /// Has a session looked at when it is due.
    fn enqueue(
        &mut self,
        key: Blob,
        origin: i64,
        meta: &mut SessionMeta,
        store: &mut Store,
    ) -> state::Result {
        meta.queued = meta.due;
        self.due.insert(Due { time: meta.due, serial: meta.serial, key, origin }, store).map(drop)
    }

    fn remove(&mut self, key: &[u8], origin: i64, store: &mut Store) -> state::Result {
        self.len -= 1;
        store.remove(row_key(key, origin))?;
        named::discard(store, key, Some(origin))
    }
}

impl WindowState for SessionWindows {
    const OUTLASTS_FAULTS: bool = false;

    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        self.runs.guess(hash)
    }

    fn begin(&mut self, _: bool) {
        self.runs.clear();
        self.drafts.clear();
    }

    fn place(
        &mut self,
        arrival: &Arrival<'_>,
        plan: &mut BatchPlan,
        store: &mut Store,
    ) -> Result<Placement> {
        if self.fired.as_ref().is_some_and(|fired| fired.may_have_missed(arrival.key, arrival.time))
        {
            return Ok(Placement::Missed);
        }
        let key = self.runs.intern(arrival.key);
        let own = arrival.time..arrival.time + self.gap;
        if let Some(run) = self.runs[key] {
            let draft = &mut self.drafts[run as usize];
            let touches = own.start <= draft.bounds.end && draft.bounds.start <= own.end;
            let has_room = draft.room.start < own.start && own.end < draft.room.end;
            if draft.overdue || !touches || !has_room {
                return Ok(Placement::Later);
            }
            draft.bounds = draft.bounds.start.min(own.start)..draft.bounds.end.max(own.end);
            plan.runs.push(run, arrival.at.clone());
            return Ok(Placement::Taken);
        }

        let draft = self.draft(key, own, arrival.watermark, store)?;
        if draft.bounds.end - 1 + self.lateness <= arrival.watermark {
            return Ok(Placement::Missed);
        }
        let first = draft.merged.first().map(Stored::acc);
        let run = plan.runs.open(self.drafts.len() as u64, arrival.key.bytes, first);
        for other in draft.merged.iter().skip(1) {
            let start = plan.input_len + plan.extra.len();
            let merge = Parts::new(Tag::MERGE, other.acc()).with_key(arrival.key.bytes);
            plan.extra.extend(with_scope(merge, Some(other.origin)));
            plan.runs.push(run, start..plan.input_len + plan.extra.len());
        }
        plan.runs.push(run, arrival.at.clone());
        if draft.overdue {
            plan.emit_after_last_item();
        }
        let due = self.due(&draft);
        self.drafts_due = Some(self.drafts_due.map_or(due, |other| other.min(due)));
        self.serial += 1;
        self.runs[key] = Some(run);
        self.drafts.push(draft);
        Ok(Placement::Taken)
    }

    fn scope(&self, owner: u64) -> Option<i64> {
        Some(self.drafts[owner as usize].origin)
    }

    fn emit(&mut self, owner: u64, record: Frame<'_>, acc: &[u8], out: &mut Emitter<'_>) -> Result {
        let draft = &mut self.drafts[owner as usize];
        let window =
            Window { start: draft.bounds.start, end: draft.bounds.end, firing: draft.firings };
        draft.firings = draft.firings.saturating_add(1);
        let result = in_window(record.key().unwrap_or_default(), acc, window, &mut self.attrs);
        out.emit(result, Some(draft.origin))
    }

    fn commit(&mut self, owner: u64, _: u32, acc: Option<&[u8]>, store: &mut Store) -> Result {
        self.drafts_due = None;
        let Some(acc) = acc else { return Ok(()) };
        let merged = std::mem::take(&mut self.drafts[owner as usize].merged);
        let draft = &self.drafts[owner as usize];
        let Draft { origin, serial, firings, bounds: Range { start, end }, .. } = *draft;
        let (due, key) = (self.due(draft), self.runs.slot_mut(draft.key).0.clone());
        let mut meta = SessionMeta { start, end, due, firings, serial, queued: due };
        match merged.first().map(|first| first.meta) {
            Some(old) if old.queued < due || (old.queued, old.serial) == (due, serial) => {
                meta.queued = old.queued
            }
            _ => self.enqueue(key.clone(), origin, &mut meta, store)?,
        }
        merged.iter().skip(1).try_for_each(|other| self.remove(&key, other.origin, store))?;
        self.len += usize::from(merged.is_empty());
        let write = if merged.is_empty() { Store::insert } else { Store::put };
        Ok(write(store, row_key(&key, origin), row(&key, meta, acc))?)
    }

    fn next_due(&self) -> Option<i64> {
        self.due.first().map(|due| due.time).into_iter().chain(self.drafts_due).min()
    }

    fn fire(&mut self, out: &mut Emitter<'_>) -> Result {
        let Some(first) = self.due.first().cloned() else { return Ok(()) };
        self.due.remove(&first, out.store)?;
        let Due { time, key, origin, .. } = first;
        let Some(stored) = out.store.get(&row_key(&key, origin))? else { return Ok(()) };
        let Value::<SessionMeta> { mut meta, state, .. } = Value::parse(&stored)?;
        let acc = state.unwrap_or_default();
        if meta.queued != time {
            return Ok(());
        } else if meta.due == time {
            if time == meta.end - 1 {
                let window = Window { start: meta.start, end: meta.end, firing: meta.firings };
                out.emit(in_window(&key, acc, window, &mut self.attrs), Some(origin))?;
                meta.firings = meta.firings.saturating_add(1);
                if let Some(fired) = &mut self.fired {
                    fired.add(&key, meta.end);
                }
            }
            meta.due = meta.end - 1 + self.lateness;
            if meta.due <= time {
                return Ok(self.remove(&key, origin, out.store)?);
            }
        }
        self.enqueue(key.clone(), origin, &mut meta, out.store)?;
        Ok(out.store.put(row_key(&key, origin), row(&key, meta, acc))?)
    }
}

impl Accumulators for SessionWindows {
    fn len(&self) -> usize {
        self.len
    }

    fn memory(&mut self) -> usize {
        self.due.memory()
    }

    fn evict(&mut self, _: i64, store: &mut Store) -> Result {
        store.spill(|store| self.due.evict(store))?;
        Ok(self.due.refill(store)?)
    }

    /// The store has the sessions, and a restore makes the queue anew.
    fn save(&mut self, _: &mut Store) -> state::Result {
        Ok(())
    }

    fn restore(&mut self, entry: Frame<'_>, store: &mut Store) -> Result<bool> {
        let (Some(Window { start, end, firing: firings }), Some(due), Some(key), Some(acc)) =
            (entry.attrs().window(), entry.time(), entry.key(), entry.value())
        else {
            return Ok(false);
        };
        let origin = entry::number(entry, SCOPE_ATTR).unwrap_or(start);
        let mut meta = SessionMeta { start, end, due, firings, serial: self.serial, queued: due };
        self.serial += 1;
        self.len += usize::from(store.get(&row_key(key, origin))?.is_none());
        self.enqueue(Blob::new(key), origin, &mut meta, store)?;
        store.put(row_key(key, origin), row(key, meta, acc))?;
        Ok(true)
    }

    fn resume(&mut self, progress: Progress) {
        if let Some(fired) = &mut self.fired {
            fired.forget_until(progress.watermark);
        }
    }
}
