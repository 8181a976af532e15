//! A plan, together with the modules and connectors that it names.

use crate::connector::{self, Connectors};
use crate::graph::Graphs;
use crate::plan::{Modules, Plan, PlanError};

/// A job as a job file or the builder gives it.
#[derive(Clone)]
pub struct Pipeline {
    /// Its steps and settings.
    pub plan: Plan,
    /// The modules that its steps call.
    pub modules: Modules,
    /// What its sources and sinks read and write with. A test needs none.
    pub connectors: Connectors,
}

/// A job that is ready to start.
pub struct CheckedJob {
    /// Its graphs.
    pub graphs: Graphs,
    /// What its sources and sinks read and write with.
    pub connectors: Connectors,
}

impl Pipeline {
    /// A job with no steps and the default settings.
    pub fn new(name: &str) -> Self {
        Pipeline { plan: Plan::new(name), modules: Modules::new(), connectors: Connectors::new() }
    }

    /// Finds all mistakes that can be found before a start. It opens every function once, and no
    /// source or sink.
    pub fn check(self) -> Result<CheckedJob, Box<PlanError>> {
        let graphs = Graphs::translate(self.plan, self.modules)?;
        connector::check_all(&graphs.plan, &self.connectors)?;
        graphs.open_functions()?;
        graphs.warn_of_dead_ends();
        Ok(CheckedJob { graphs, connectors: self.connectors })
    }
}
