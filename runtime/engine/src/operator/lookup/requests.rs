//! What all subtasks of a lookup share: its client, its requests in flight and its cache.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cache::Cache;
use super::request::{Load, LookupClient, Request, Slot};
use crate::plan::LookupSpec;
use crate::time::millis;

pub struct Requests {
    client: Arc<dyn LookupClient>,
    known: Mutex<Known>,
}

struct Known {
    in_flight: HashMap<Arc<[u8]>, Arc<Slot>>,
    cache: Option<Cache>,
}

/// A record's claim on an answer.
pub struct Ticket {
    pub slot: Arc<Slot>,
    /// Whether the request was made for this record, and so counts in its subtask's [`Load`].
    pub is_own: bool,
}

impl Requests {
    pub fn new(spec: &LookupSpec, client: Arc<dyn LookupClient>) -> Arc<Self> {
        let cache = spec.cache.map(|ttl| Cache::new(millis(ttl), spec.cache_size));
        let known = Mutex::new(Known { in_flight: HashMap::new(), cache });
        Arc::new(Requests { client, known })
    }

    /// Sends a request, unless an equal one is in flight or in the cache.
    pub(super) fn ask(self: &Arc<Self>, args: &[u8], now: i64, load: &Arc<Load>) -> Ticket {
        let mut known = self.known.lock();
        let cached = known.cache.as_ref().and_then(|cache| cache.get(args, now));
        if let Some(slot) = cached.or_else(|| known.in_flight.get(args)) {
            return Ticket { slot: slot.clone(), is_own: false };
        }
        let (args, slot) = (Arc::<[u8]>::from(args), Arc::<Slot>::default());
        known.in_flight.insert(args.clone(), slot.clone());
        // The client may answer at once.
        drop(known);
        load.start();
        let (load, requests) = (load.clone(), Arc::downgrade(self));
        self.client.send(Request { args, slot: slot.clone(), asked_at: now, load, requests });
        Ticket { slot, is_own: true }
    }

    pub(super) fn finish(&self, Request { args, slot, asked_at, .. }: &Request) {
        let mut known = self.known.lock();
        known.in_flight.remove(args);
        if let (Some(cache), Some(Ok(_))) = (&mut known.cache, slot.get()) {
            cache.insert(args, slot, *asked_at);
        }
    }
}
