//! A function that a tap's records go through.

use std::sync::Arc;

use wasmill_abi::{Kind, Op, ValueType};
use wasmill_sandbox::{Function, Module, Secrets, Setup};

use super::flat_map::{StreamFlatMap, Use};
use super::guest::Inheritance;
use super::{Context, Driver};
use crate::fault::{Origins, Reporter};
use crate::graph::Output;
use crate::plan::Plan;
use crate::time::Time;
use crate::{Error, Result};

/// A `flat_map` function on its own, outside any job, to look at a tap's records through.
pub struct TapTransform {
    driver: Driver,
    /// The type of its output.
    pub output_type: ValueType,
}

impl TapTransform {
    /// Opens the function `name` with a JSON config for values of type `input`, or says why it cannot take them.
    pub fn new(
        module: &Module,
        name: &str,
        config: String,
        input: ValueType,
    ) -> Result<Self, String> {
        let info =
            module.function(name).ok_or_else(|| format!("the module has no function `{name}`"))?;
        if info.kind != Kind::FlatMap {
            return Err(format!(
                "`{name}` is a {} function, and a tap needs a flat_map",
                info.kind
            ));
        } else if !input.readable_as(info.input) {
            return Err(format!("`{name}` reads {}, but the step gives {input}", info.input));
        }
        let logger = super::build::logger(name.to_owned());
        let setup = Setup {
            function: name.to_owned(),
            config,
            max_record: Plan::LARGEST_RECORD,
            logger,
            secrets: Secrets::default(),
        };
        let function = Function::open(module, setup)
            .map_err(|fault| format!("`{name}` did not open: {fault}"))?;
        let reporter = Reporter::bare(name, input, Origins::default());
        let cx = Context::new(
            info.outputs.len(),
            &[Output::Main, Output::Errors],
            reporter,
            Arc::default(),
        );
        let operator = StreamFlatMap::new(function, Op::Apply, Use::Emit(Inheritance::new(false)));
        Ok(TapTransform {
            driver: Driver { operator: Box::new(operator), cx },
            output_type: info.output,
        })
    }

    /// Runs the function on `frames`, and gives `each` its main output and its failed records.
    pub fn apply<E: From<Error>>(
        &mut self,
        frames: &[u8],
        mut each: impl FnMut(&[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.driver.process_all(frames, Time::default(), |cx| {
            let mut outputs = [Vec::new(), Vec::new()];
            cx.drain(|port, frames| {
                if let Some(output) = outputs.get_mut(port) {
                    output.append(frames);
                }
            });
            each(&outputs[Output::Main.index()], &outputs[Output::Errors.index()])
        })
    }
}
