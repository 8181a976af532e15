//! Turns accumulators into results.

use wasmill_abi::{Frames, Op, Parts, Tag};
use wasmill_sandbox::{Fault, Function, Request, Slot};

use super::builtin::result_of;
use super::native::NativeFold;
use crate::Result;
use crate::operator::Context;
use crate::operator::guest::{Called, Inheritance, call_with, with_scope};
use crate::state::Store;
use crate::state::named::{self, Subject, Transaction};

pub enum Finisher<'a> {
    /// An accumulator is its own result, or the next operator makes that.
    Identity,
    Builtin,
    Native(&'a mut (dyn NativeFold + 'static)),
    /// An aggregate whose `result` reads named states, and so has to run while those last.
    Guest(&'a mut Function, &'a mut Inheritance),
}

pub struct Emitter<'a> {
    pub finisher: Finisher<'a>,
    pub store: &'a mut Store,
    pub cx: &'a mut Context,
}

impl Emitter<'_> {
    /// Emits the result of a record whose value is an accumulator, with its named states in `scope`.
    #[inline(always)]
    pub fn emit(&mut self, mut record: Parts<'_>, scope: Option<i64>) -> Result {
        match &mut self.finisher {
            Finisher::Identity => {}
            Finisher::Builtin => record.value = record.value.and_then(result_of),
            Finisher::Native(native) => return native.finish(record, scope, self.store, self.cx),
            Finisher::Guest(..) => return self.call_result(record, scope),
        }
        record.write(self.cx.main());
        Ok(())
    }

    #[inline(never)]
    fn call_result(&mut self, record: Parts<'_>, scope: Option<i64>) -> Result {
        let Emitter { finisher: Finisher::Guest(function, inheritance), store, cx } = self else {
            unreachable!("only a guest has a `result`");
        };
        let (opened, key, mut frame) =
            (function.opened().clone(), record.key.unwrap_or_default(), Vec::new());
        record.write(&mut frame);
        let slots = [Slot::record(0)];
        let request =
            Request { longest_key: key.len(), ..Request::new(Op::Result, &frame, &slots, 1) };
        let fault = loop {
            let subject = |_| Some(Subject { key, scope, ..Subject::default() });
            let transaction = Transaction::new(store, &opened, subject);
            match call_with(function, request, transaction, cx.step())?.0 {
                Called::Retry => {}
                Called::Blamed(fault) => break fault,
                Called::Replied(reply) => {
                    let mut outputs = Frames::new(reply.frames).peekable();
                    if let Some(error) = outputs.next_if(|frame| frame.tag() == Tag::ERROR) {
                        break Fault::from_guest(error);
                    }
                    outputs.for_each(|output| inheritance.emit(output, &record, cx));
                    return Ok(());
                }
            }
        };
        let call = |most| {
            Ok(named::export(store, key, [scope], most)?
                .map(|it| [it, with_scope(record, scope)].concat()))
        };
        cx.fail_with_states(&opened, Op::Result, call, record, fault)
    }
}
