//! What the operators that call guests have in common.

use wasmill_abi::attr::{self, Attrs};
use wasmill_abi::{Frame, Parts, flag};
use wasmill_sandbox::{Failure, Fault, Function, Reply, Request};

use super::Context;
use crate::graph::Output;
use crate::state::entry::{SCOPE_ATTR, write_number};
use crate::state::named::{Journal, Subject, Transaction};
use crate::value::{DECIMAL_MARKS, inherit_marks};
use crate::{Error, Result};

/// A call takes no further record once its input has this many bytes.
pub const CALL_BYTES: usize = 128 << 10;
/// The same for a command that gets many records to a start. Buffers past 1 MiB are mapped anew for
/// each call, which costs more than the starts that they would save.
pub const COMMAND_CALL_BYTES: usize = 896 << 10;

/// How a call went, short of ending the job.
pub enum Called<'a> {
    Replied(Reply<'a>),
    /// Offer the same records again.
    Retry,
    /// The call's one record is at fault.
    Blamed(Fault),
}

pub fn call<'a>(
    function: &'a mut Function,
    request: Request<'_>,
    step: &str,
) -> Result<Called<'a>> {
    classify(function.call(request), step)
}

/// The same for a function that may have named states. It also gives the call's writes to those.
pub fn call_with<'a, 's>(
    function: &'a mut Function,
    request: Request<'_>,
    mut transaction: Transaction<'_, impl Fn(usize) -> Option<Subject<'s>>>,
    step: &str,
) -> Result<(Called<'a>, Journal)> {
    let returned = function.call_with(request, &mut transaction);
    let journal = transaction.finish()?;
    Ok((classify(returned, step)?, journal))
}

fn classify<'a>(returned: Result<Reply<'a>, Failure>, step: &str) -> Result<Called<'a>> {
    match returned {
        Ok(reply) => Ok(Called::Replied(reply)),
        Err(Failure::Retry) => Ok(Called::Retry),
        Err(Failure::Blamed(fault)) => Ok(Called::Blamed(fault)),
        Err(Failure::Broken(fault)) => Err(Error::Function { step: step.to_owned(), fault }),
    }
}

/// `frame`, with the scope of its named states.
pub fn with_scope(frame: Parts<'_>, scope: Option<i64>) -> Vec<u8> {
    let (mut attrs, mut bytes) = (frame.attrs.to_vec(), Vec::new());
    write_number(&mut attrs, SCOPE_ATTR, scope);
    Parts { attrs: &attrs, ..frame }.write(&mut bytes);
    bytes
}

/// Completes a guest's outputs with what they inherit from their inputs.
pub struct Inheritance {
    /// Whether a later step could fail on the record, and would want to say where it was read.
    keeps_position: bool,
    /// Whether it is unknown which input an output comes from.
    is_void: bool,
    attrs: Vec<u8>,
}

impl Inheritance {
    pub fn new(keeps_position: bool) -> Self {
        Inheritance { keeps_position, is_void: false, attrs: Vec::new() }
    }

    /// For outputs that inherit nothing.
    pub fn void() -> Self {
        Inheritance { is_void: true, ..Inheritance::new(false) }
    }

    /// The flags that an output must have for it to inherit nothing from `input`.
    #[inline]
    pub fn at_stake(&self, input: Frame<'_>) -> u8 {
        if self.is_void {
            return 0;
        }
        let passes_attrs = input.attrs().any(|(tag, _)| self.passes(tag) || tag == DECIMAL_MARKS);
        input.flags() & (flag::KEY | flag::TIME) | if passes_attrs { flag::ATTRS } else { 0 }
    }

    #[inline]
    fn passes(&self, tag: u8) -> bool {
        tag == attr::WINDOW || (tag == attr::POSITION && self.keeps_position)
    }

    #[inline]
    pub fn emit(&mut self, output: Frame<'_>, input: &Parts<'_>, cx: &mut Context) {
        self.attrs.clear();
        for (tag, body) in Attrs::new(input.attrs) {
            if self.passes(tag) {
                attr::write(&mut self.attrs, tag, body);
            } else if tag == DECIMAL_MARKS
                && let Some((row, value)) = input.value.zip(output.value())
                && let Some(marks) = inherit_marks(body, row, value)
            {
                attr::write(&mut self.attrs, tag, &marks);
            }
        }
        // The other attributes are the host's own statements, which a guest cannot make.
        output.attrs().headers().for_each(|header| header.write(&mut self.attrs));
        let keeps = |clear: u8| output.flags() & clear == 0;
        let record = Parts {
            key: output.key().or(input.key.filter(|_| keeps(flag::CLEAR_KEY))),
            time: output.time().or(input.time.filter(|_| keeps(flag::CLEAR_TIME))),
            value: output.value(),
            attrs: &self.attrs,
            ..Parts::record(&[])
        };
        let port = usize::from(output.tag().0).checked_sub(1).map_or(Output::Main, Output::Named);
        record.write(cx.records(port, 1));
    }
}
