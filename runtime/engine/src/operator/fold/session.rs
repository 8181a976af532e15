//! Session windows. In one segment a key works on one session, whose bounds stay a draft until the
//! commit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use smallvec::SmallVec;
use wasmill_abi::attr::Window;
use wasmill_abi::{Frame, Parts, Tag};

use super::fired::FiredSessions;
use super::{Arrival, BatchPlan, Context, Finisher, Placement, Timing, WindowState, in_window};
use crate::state::{Blob, KeyTable, KeyedSnapshot};

#[derive(Default)]
struct Key {
    run: u32,
    sessions: u32,
}

struct Session {
    start: i64,
    /// When it fires, or if it has, when it expires.
    due: i64,
    /// Orders the sessions that are due together, by which began first.
    serial: u64,
    firings: u32,
    acc: Blob,
}

struct Draft {
    key: u32,
    bounds: Range<i64>,
    /// The ends of the sessions that it replaces.
    merged: SmallVec<[i64; 2]>,
    /// How far it can grow without touching another session of the key.
    room: Range<i64>,
    serial: u64,
    firings: u32,
    /// Whether its end has passed, so that it fires with its one record.
    overdue: bool,
}

#[derive(Default)]
pub struct SessionWindows {
    gap: i64,
    lateness: i64,
    keys: KeyTable<Key>,
    /// By key id and end. One map for all keys is compact, and stays quick for a key with many.
    sessions: BTreeMap<(u32, i64), Session>,
    /// (due, serial, key id, end)
    timers: BTreeSet<(i64, u64, u32, i64)>,
    drafts: Vec<Draft>,
    /// No draft is due before this.
    drafts_due: Option<i64>,
    serial: u64,
    /// Where a late record fails the job, so does one that would split a session in two.
    fired: Option<FiredSessions>,
    attrs: Vec<u8>,
}

impl SessionWindows {
    pub fn new(gap: i64, timing: Timing) -> Self {
        let fired = timing.fails_late.then(|| FiredSessions::new(gap));
        SessionWindows { gap, lateness: timing.lateness, fired, ..Self::default() }
    }

    fn due(&self, draft: &Draft) -> i64 {
        draft.bounds.end - 1 + if draft.overdue { self.lateness } else { 0 }
    }

    /// The session that a record of `key` would make, with every one that it touches.
    fn draft(&self, key: u32, own: Range<i64>, watermark: i64) -> Draft {
        let mut draft = Draft {
            key,
            bounds: own.clone(),
            merged: SmallVec::new(),
            room: i64::MIN..i64::MAX,
            serial: self.serial,
            firings: 0,
            overdue: false,
        };
        if self.keys[key].sessions > 0 {
            for (&(_, end), session) in self.sessions.range((key, own.start)..=(key, i64::MAX)) {
                if session.start > own.end {
                    draft.room.end = session.start;
                    break;
                }
                draft.bounds = draft.bounds.start.min(session.start)..draft.bounds.end.max(end);
                draft.serial = draft.serial.min(session.serial);
                draft.firings = draft.firings.max(session.firings);
                draft.merged.push(end);
            }
        }
        if self.keys[key].sessions as usize > draft.merged.len() {
            let before = self.sessions.range((key, i64::MIN)..(key, own.start)).next_back();
            draft.room.start = before.map_or(i64::MIN, |((_, end), _)| *end);
        }
        draft.overdue = draft.bounds.end - 1 <= watermark;
        draft
    }

    fn insert(&mut self, key: u32, end: i64, session: Session) {
        self.keys[key].sessions += 1;
        self.timers.insert((session.due, session.serial, key, end));
        self.sessions.insert((key, end), session);
    }

    fn remove(&mut self, key: u32, end: i64) -> Option<Session> {
        let session = self.sessions.remove(&(key, end))?;
        self.timers.remove(&(session.due, session.serial, key, end));
        self.keys[key].sessions -= 1;
        Some(session)
    }

    fn forget_if_empty(&mut self, key: u32) {
        if self.keys[key].sessions == 0 {
            self.keys.remove(key);
        }
    }
}

impl WindowState for SessionWindows {
    #[inline(always)]
    fn guess(&self, hash: u32) -> u32 {
        self.keys.guess(hash)
    }

    fn outlasts_faults(&self) -> bool {
        false
    }

    fn begin(&mut self) {
        self.drafts.clear();
    }

    fn place(&mut self, arrival: &Arrival<'_>, plan: &mut BatchPlan) -> Placement {
        if self.fired.as_ref().is_some_and(|fired| fired.may_have_missed(arrival.key, arrival.time))
        {
            return Placement::Missed;
        }
        let key = self.keys.intern(arrival.key);
        let own = arrival.time..arrival.time + self.gap;
        let run = self.keys[key].run;
        if let Some(draft) = self.drafts.get_mut(run as usize).filter(|draft| draft.key == key) {
            let touches = own.start <= draft.bounds.end && draft.bounds.start <= own.end;
            let has_room = draft.room.start < own.start && own.end < draft.room.end;
            if draft.overdue || !touches || !has_room {
                return Placement::Later;
            }
            draft.bounds = draft.bounds.start.min(own.start)..draft.bounds.end.max(own.end);
            plan.runs.push(run, arrival.at.clone());
            return Placement::Taken;
        }

        let draft = self.draft(key, own, arrival.watermark);
        if draft.bounds.end - 1 + self.lateness <= arrival.watermark {
            self.forget_if_empty(key);
            return Placement::Missed;
        }
        let mut accs = draft.merged.iter().map(|end| &*self.sessions[&(key, *end)].acc);
        let run = plan.runs.open(self.drafts.len() as u64, arrival.key.bytes, accs.next());
        for acc in accs {
            let start = plan.input_len + plan.extra.len();
            Parts::new(Tag::MERGE, acc).with_key(arrival.key.bytes).write(&mut plan.extra);
            plan.runs.push(run, start..plan.input_len + plan.extra.len());
        }
        plan.runs.push(run, arrival.at.clone());
        if draft.overdue {
            plan.emit_after_last_item();
        }
        let due = self.due(&draft);
        self.drafts_due = Some(self.drafts_due.map_or(due, |other| other.min(due)));
        self.serial += 1;
        self.keys[key].run = run;
        self.drafts.push(draft);
        Placement::Taken
    }

    fn emit(
        &mut self,
        owner: u64,
        record: Frame<'_>,
        acc: &[u8],
        finisher: Finisher,
        cx: &mut Context,
    ) {
        let draft = &mut self.drafts[owner as usize];
        let window =
            Window { start: draft.bounds.start, end: draft.bounds.end, firing: draft.firings };
        draft.firings = draft.firings.saturating_add(1);
        let result = in_window(record.key().unwrap_or_default(), acc, window, &mut self.attrs);
        finisher.emit(result, cx);
    }

    fn commit(&mut self, owner: u64, _: u32, acc: Option<&[u8]>) {
        self.drafts_due = None;
        let merged = std::mem::take(&mut self.drafts[owner as usize].merged);
        let draft = &self.drafts[owner as usize];
        let Draft { key, serial, firings, bounds: Range { start, end }, .. } = *draft;
        let Some(acc) = acc else { return self.forget_if_empty(key) };
        let session = Session { start, due: self.due(draft), serial, firings, acc: Blob::new(acc) };
        for end in merged {
            self.remove(key, end);
        }
        self.insert(key, end, session);
    }

    fn next_due(&self) -> Option<i64> {
        self.timers.first().map(|timer| timer.0).into_iter().chain(self.drafts_due).min()
    }

    fn fire(&mut self, finisher: Finisher, cx: &mut Context) {
        let Some(&(due, _, key, end)) = self.timers.first() else { return };
        let Some(mut session) = self.remove(key, end) else { return };
        if due == end - 1 {
            let window = Window { start: session.start, end, firing: session.firings };
            let result = in_window(self.keys.key(key), &session.acc, window, &mut self.attrs);
            finisher.emit(result, cx);
            session.firings = session.firings.saturating_add(1);
            if let Some(fired) = &mut self.fired {
                fired.add(self.keys.key(key), end);
            }
        }
        session.due = end - 1 + self.lateness;
        if due < session.due { self.insert(key, end, session) } else { self.forget_if_empty(key) }
    }

    fn save(&self, snapshot: &mut KeyedSnapshot) {
        let mut attrs = Vec::new();
        for (&(key, end), session) in &self.sessions {
            let window = Window { start: session.start, end, firing: session.firings };
            let entry = in_window(self.keys.key(key), &session.acc, window, &mut attrs);
            snapshot.add(Parts { tag: Tag::STATE, ..entry.with_time(session.due) });
        }
    }

    fn restore(&mut self, entry: Frame<'_>) -> Option<()> {
        let Window { start, end, firing: firings } = entry.attrs().window()?;
        let (due, acc) = (entry.time()?, Blob::new(entry.value()?));
        let key = self.keys.intern(entry.key()?);
        // An entry that comes twice must not leave a timer with no session.
        self.remove(key, end);
        self.insert(key, end, Session { start, due, serial: self.serial, firings, acc });
        self.serial += 1;
        Some(())
    }

    fn restore_watermark(&mut self, watermark: i64) {
        if let Some(fired) = &mut self.fired {
            fired.forget_until(watermark);
        }
    }

    /// A key with no session counts too, so that a leak of keys would show.
    fn len(&self) -> usize {
        self.sessions.len().max(self.keys.len())
    }
}
