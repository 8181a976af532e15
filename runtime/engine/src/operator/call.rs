//! Makes one call of a module that an expression has, for a whole batch of records.
//!
//! It evaluates the expression until that asks for the call's result, and so calls the function only
//! where SQL would. The result travels on as an attribute of its record.

use wasmill_abi::{Frame, Frames, Op, Parts, Tag, ValueType, append, attr};
use wasmill_sandbox::{Fault, Function, Request, Slot};

use super::flat_map::selected_key;
use super::guest::{CALL_BYTES, Called, call};
use super::{Context, Operator};
use crate::Result;
use crate::element::StreamElement;
use crate::expr::{self, CALL_RESULT, Stop, Value};
use crate::graph::{CallSite, Program};

pub struct FunctionCall {
    function: Function,
    site: Program<CallSite>,
    /// A record for each argument.
    arguments: Vec<u8>,
    slots: Vec<Slot>,
    /// For each record of the batch, whether it has an argument.
    needs: Vec<Result<bool, String>>,
    scratch: Vec<u8>,
    attrs: Vec<u8>,
}

impl FunctionCall {
    pub fn new(function: Function, site: Program<CallSite>) -> Self {
        let (arguments, slots, needs, scratch, attrs) = Default::default();
        FunctionCall { function, site, arguments, slots, needs, scratch, attrs }
    }

    /// Adds the record's argument, if it needs the call.
    fn prepare(&mut self, record: Frame<'_>, now: i64) -> expr::Result<bool> {
        let Program { reader, code: CallSite { number, root } } = &mut self.site;
        let row = reader.read(record.into(), now)?;
        // Any other failure is met again, and reported, by the operator that the expression is for.
        match root.eval(&row).map_err(|stop| *stop) {
            Err(Stop::Call(wanted, argument)) if wanted == *number => {
                self.scratch.clear();
                row.write_as(argument, self.function.info().input, &mut self.scratch)?;
                Parts::record(&self.scratch).write(&mut self.arguments);
                self.slots.push(Slot::record(self.slots.len()));
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}

/// Appends the one output as JSON, or null if there is none.
fn write_result<'a>(
    mut outputs: impl Iterator<Item = Frame<'a>>,
    value_type: ValueType,
    json: &mut Vec<u8>,
) -> expr::Result<()> {
    let value = outputs.next().and_then(|output| output.value());
    match (outputs.count(), value) {
        (0, Some(value)) if value_type == ValueType::Json => append(json, value.trim_ascii()),
        (0, _) => Value::from_record(value_type, value)?.write_json(json),
        (more, _) => {
            return Err(format!("the function gave {} outputs for one value", more + 1).into());
        }
    }
    Ok(())
}

impl Operator for FunctionCall {
    fn process(&mut self, input: &[u8], cx: &mut Context) -> Result<usize> {
        self.arguments.clear();
        self.slots.clear();
        self.needs.clear();
        let (budget, mut frames) = (self.function.budget(), Frames::new(input));
        while self.slots.len() < budget
            && self.arguments.len() < CALL_BYTES
            && let Some(frame) = frames.next()
        {
            if frame.is_record() {
                let needs = self.prepare(frame, cx.time.now);
                self.needs.push(needs.map_err(|stop| stop.message()));
            }
        }
        let batch = &input[..input.len() - frames.rest().len()];

        let FunctionCall { function, site, arguments, slots, needs, scratch, attrs } = self;
        let (opened, output_type) = (function.opened().clone(), function.info().output);
        let (mut reply, mut blamed) = (&[][..], None);
        if !slots.is_empty() {
            match call(function, Request::new(Op::Apply, arguments, slots, slots.len()), cx.step())?
            {
                Called::Retry => return Ok(0),
                Called::Blamed(fault) => blamed = Some(fault),
                Called::Replied(replied) => reply = replied.frames,
            }
        }

        let (mut needs, mut arguments) = (needs.drain(..), Frames::new(arguments).enumerate());
        let mut answers = Frames::new(reply).peekable();
        for record in Frames::new(batch) {
            if !record.is_record() {
                cx.forward(StreamElement::decode(record));
                continue;
            }
            let (index, argument) = match needs.next() {
                Some(Ok(true)) if let Some(argument) = arguments.next() => argument,
                Some(Err(why)) => {
                    cx.fail(record.into(), Fault::new(why))?;
                    continue;
                }
                _ => {
                    append(cx.main(), record.bytes());
                    continue;
                }
            };
            let error = answers.next_if(|it| it.input() == index && it.tag() == Tag::ERROR);
            let outputs =
                answers.clone().take_while(|it| it.input() == index).filter(Frame::is_record);
            while answers.next_if(|answer| answer.input() == index).is_some() {}
            if let Some(fault) = blamed.take().or(error.map(Fault::from_guest)) {
                cx.fail_in(&opened, Op::Apply, || argument.bytes().to_vec(), record.into(), fault)?;
                continue;
            }
            if let Some(sample) = &mut cx.key_sample
                && let Ok(key) = selected_key(outputs.clone(), output_type, &cx.key_aliases)
            {
                sample.note(index, argument, &key);
            }
            scratch.clear();
            scratch.push(site.code.number as u8);
            match write_result(outputs, output_type, scratch) {
                Ok(()) => {
                    record.attrs().rest().clone_into(attrs);
                    attr::write(attrs, CALL_RESULT, scratch);
                    Parts { attrs, ..record.into() }.write(cx.main());
                }
                Err(stop) => cx.fail(record.into(), Fault::new(stop.message()))?,
            }
        }
        Ok(batch.len())
    }

    fn function(&mut self) -> Option<&mut Function> {
        Some(&mut self.function)
    }
}
