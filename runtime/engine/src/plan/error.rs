//! A mistake in a plan, and where in the job file to show it.

use std::fmt;
use std::ops::Range;

use super::Transformation;

/// A mistake in a job.
#[derive(Clone, Debug, thiserror::Error)]
pub struct PlanError {
    /// The index of the step that it is in.
    pub step: Option<usize>,
    /// The job file's key that it is about, so that the line can be shown.
    pub key: &'static str,
    /// The expression that it is in, and its bytes there.
    pub at: Option<(String, Range<usize>)>,
    /// What is wrong.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some((text, at)) = &self.at {
            write!(f, ", at character {} of `{text:.200}`", text[..at.start].chars().count() + 1)?;
        }
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl PlanError {
    /// A mistake about the job file's `key`.
    pub fn new(key: &'static str, message: impl Into<String>) -> Box<Self> {
        Box::new(PlanError { step: None, key, at: None, message: message.into(), help: None })
    }

    pub(crate) fn at(mut self: Box<Self>, expression: &str, bytes: Range<usize>) -> Box<Self> {
        self.at = Some((expression.to_owned(), bytes));
        self
    }

    pub(crate) fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }

    /// Suggests the nearest of `known` to `word`, or else lists them.
    pub fn choose<'a>(
        self: Box<Self>,
        word: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Box<Self> {
        let known: Vec<_> = known.into_iter().collect();
        match crate::nearest(word, known.iter().copied()) {
            Some(nearest) => self.help(format!("did you mean `{nearest}`?")),
            None if known.is_empty() => self,
            None => self.help(format!("the choices are `{}`", known.join("`, `"))),
        }
    }

    pub(crate) fn in_step(mut self: Box<Self>, index: usize, step: &Transformation) -> Box<Self> {
        self.step = Some(index);
        self.message = format!("step `{}`: {}", step.id, self.message);
        self
    }
}
