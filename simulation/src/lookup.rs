//! A server for lookups, which answers with its arguments, at its own pace and in any order.

use std::sync::Arc;

use wasmill_engine::Result;
use wasmill_engine::connector::{Lookup, LookupClient, Request};

use crate::world::{Actor, World};

const CONNECTIONS: usize = 3;

#[derive(Clone)]
pub struct SimulatedServer(pub Arc<World>);

impl Lookup for SimulatedServer {
    fn open(&self, _: &str) -> Result<Arc<dyn LookupClient>> {
        Ok(Arc::new(self.clone()))
    }
}

impl LookupClient for SimulatedServer {
    fn send(&self, request: Request) {
        let connection = self.0.random(|rng| rng.usize(..CONNECTIONS));
        self.0.enqueue(Actor::Server(connection), move || {
            let answer = format!("{:?}", String::from_iter(request.args().flatten()));
            request.answer(Ok(answer.into_bytes()))
        });
    }
}
