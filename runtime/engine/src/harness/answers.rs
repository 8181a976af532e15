//! What a lookup under test is told, in place of a server's answers.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::Value;

use super::Harness;
use crate::graph::NodeKind;
use crate::operator::{Answer, LookupClient, LookupError, Request};
use crate::{Error, Result};

type Args = Vec<Option<String>>;

#[derive(Default)]
pub struct Answers(Mutex<Given>);

#[derive(Default)]
struct Given {
    by_args: HashMap<Args, Answer>,
    /// Whether any other request gets its own arguments.
    echoes: bool,
}

impl LookupClient for Answers {
    fn send(&self, request: Request) {
        let args: Args = request.args().map(|arg| arg.map(str::to_owned)).collect();
        let given = self.0.lock();
        let answer = given.by_args.get(&args).cloned().unwrap_or_else(|| {
            let args = Value::from(args.clone()).to_string();
            match given.echoes {
                true => Ok(args.into_bytes()),
                false => Err(LookupError::Record(format!("the test has no answer for {args}"))),
            }
        });
        request.answer(answer);
    }
}

impl Harness {
    /// From now on, the lookup `id` gets `answer` for these `args`, or its record fails with the
    /// error. Without an `id` there must be just one lookup.
    pub fn answer(
        &mut self,
        id: Option<&str>,
        args: &[Value],
        answer: Result<&Value, &str>,
    ) -> Result {
        let graphs = &self.version.graphs;
        let lookups = self.stages.iter().filter_map(|stage| {
            let node = &graphs.stream.nodes[stage.node];
            let NodeKind::Lookup(program) = &node.kind else { return None };
            Some((graphs.plan.steps[node.step].id.as_str(), program.code.args.len(), stage))
        });
        let named: Vec<_> = lookups.clone().filter(|it| id.is_none_or(|id| id == it.0)).collect();
        let invalid = |why: &str| Err(Error::Invalid(why.into()));
        let stage = match (&named[..], id) {
            ([(_, count, stage)], _) if *count == args.len() => stage,
            ([(id, count, _)], _) => {
                let given = args.len();
                return invalid(&format!("step `{id}` has {count} `args`, and this has {given}"));
            }
            ([], Some(id)) => {
                return Err(Error::unknown("tested lookup called", id, lookups.map(|it| it.0)));
            }
            ([], None) => return invalid("no tested step is a lookup"),
            _ => return invalid("several tested steps are lookups; name one with `step`"),
        };
        let text = |arg: &Value| match arg {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let answer = answer.map(|json| json.to_string().into_bytes());
        let answer = answer.map_err(|why| LookupError::Record(why.into()));
        stage.answers.0.lock().by_args.insert(args.iter().map(text).collect(), answer);
        Ok(())
    }

    /// Answers each request with its arguments, so that two versions of a step differ where those do.
    pub(super) fn echo_lookups(&mut self) {
        self.stages.iter().for_each(|stage| stage.answers.0.lock().echoes = true);
    }
}
