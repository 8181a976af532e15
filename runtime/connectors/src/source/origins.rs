//! Names for files and connections that come and go. The job's origins are never forgotten, so a
//! source has one for all of them, and a record's offset holds a serial number above its line.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use wasmill_engine::Error;
use wasmill_engine::connector::OpenContext;
use wasmill_engine::fault::{Origin, Place};

use super::feed::Intake;
use crate::format::{Bookmark, Decoder};
use crate::{Format, Reading};

const LINE_BITS: u32 = 40;
const SERIALS: u64 = 1 << (u64::BITS - LINE_BITS);
/// How many names outlast their input, for its records that are still on their way.
const REMEMBERED: usize = 16_384;

#[derive(Default)]
struct Names {
    by_serial: HashMap<u64, String>,
    ended: VecDeque<u64>,
    next: u64,
}

struct Shared {
    names: Mutex<Names>,
    /// Stands in for a name that is forgotten.
    target: String,
}

impl Shared {
    fn names(&self) -> MutexGuard<'_, Names> {
        self.names.lock()
    }
}

impl Origin for Shared {
    fn locate(&self, offset: u64) -> Place {
        let name = self.names().by_serial.get(&(offset >> LINE_BITS)).cloned();
        Place {
            source: name.unwrap_or_else(|| self.target.clone()),
            line: offset % (1 << LINE_BITS),
        }
    }
}

pub struct OriginRegistry {
    shared: Arc<Shared>,
    origin: u32,
    pub step: String,
    format: Format,
    settings: Reading,
    max_record: usize,
}

impl OriginRegistry {
    pub fn new(target: &str, format: Format, settings: &Reading, cx: &OpenContext<'_>) -> Self {
        let shared = Arc::new(Shared { names: Mutex::default(), target: target.to_owned() });
        OriginRegistry {
            origin: cx.origins.register(shared.clone()),
            shared,
            step: cx.step.to_owned(),
            format,
            settings: settings.clone(),
            max_record: cx.max_record,
        }
    }

    /// For input that is read `from` a place with so many `lines` before it.
    pub fn enter(&self, name: &str, from: Bookmark, lines: u64) -> Intake {
        let mut names = self.shared.names();
        while names.by_serial.contains_key(&names.next) {
            names.next = (names.next + 1) % SERIALS;
        }
        let serial = names.next;
        names.by_serial.insert(serial, name.to_owned());
        Intake {
            decoder: Decoder::new(self.format, &self.settings, self.max_record, from),
            origin: self.origin,
            base: (serial << LINE_BITS) + lines % (1 << LINE_BITS),
            name: name.to_owned(),
            is_live: true,
        }
    }

    pub fn rename(&self, intake: &mut Intake, name: &str) {
        if intake.name != name {
            name.clone_into(&mut intake.name);
            self.shared.names().by_serial.insert(intake.base >> LINE_BITS, name.to_owned());
        }
    }

    pub fn leave(&self, intake: &Intake) {
        let mut names = self.shared.names();
        names.ended.push_back(intake.base >> LINE_BITS);
        if names.ended.len() > REMEMBERED
            && let Some(oldest) = names.ended.pop_front()
        {
            names.by_serial.remove(&oldest);
        }
    }

    /// Puts the right name to a decoder's refusal.
    pub fn blame(&self, intake: &Intake, error: Error) -> Error {
        let Error::Io { cause, .. } = error else { return error };
        Error::Io { doing: format!("step `{}`: cannot read {}", self.step, intake.name), cause }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_ended_long_ago_are_forgotten() {
        let registry = OriginRegistry {
            shared: Arc::new(Shared { names: Mutex::default(), target: "port".into() }),
            origin: 0,
            step: String::new(),
            format: Format::Text,
            settings: Reading::default(),
            max_record: 1,
        };
        let steady = registry.enter("steady", Bookmark::default(), 5);
        let visit = |n: usize| {
            let intake = registry.enter(&n.to_string(), Bookmark::default(), 0);
            registry.leave(&intake);
            intake.base
        };
        let bases: Vec<_> = (0..2 * REMEMBERED).map(visit).collect();
        let place = |source: &str, line| Place { source: source.into(), line };
        assert_eq!(registry.shared.names().by_serial.len(), REMEMBERED + 1);
        assert_eq!(registry.shared.locate(steady.base + 2), place("steady", 7));
        assert_eq!(registry.shared.locate(bases[REMEMBERED] + 1), place("16384", 1));
        assert_eq!(registry.shared.locate(bases[0] + 1), place("port", 1));
    }
}
