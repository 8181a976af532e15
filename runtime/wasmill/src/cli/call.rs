//! `wasmill call`: one function over standard input, in a harness on the machine's own clock.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use wasmill_abi::{Frame, Frames, FunctionInfo, Kind, Tag, ValueType};
use wasmill_connectors::Encoding;
use wasmill_engine::harness::{Harness, read_source};
use wasmill_engine::plan::{
    Input, KeyedFunction, Operation, Plan, PlanError, SinkSpec, SourceSpec, Transformation,
};
use wasmill_sandbox::{Conditions, Limits};

use super::args::CallArgs;
use super::is_broken_pipe;
use crate::{Error, Format, KeyBy, Record, Source};

pub fn call(args: CallArgs) -> Result<()> {
    let module = args.open.load(&args.module)?;
    let Some(function) = module.function(&args.function) else {
        let names = module.manifest().functions.iter().map(|function| function.name.as_str());
        let error = PlanError::new("", format!("the module has no function `{}`", args.function));
        bail!(Error::invalid(error.choose(&args.function, names).to_string()));
    };
    let create = |path: &_| File::create(path).with_context(|| format!("cannot write {path:?}"));
    let file = args.profile.as_ref().map(create).transpose()?;
    let profile = file.as_ref().map(|_| module.profile(&function.name)).transpose()?;

    let modules = [("module".into(), module.clone())].into();
    let plan = plan(function, args.open.config.iter().cloned().collect());
    let conditions = Conditions { profile: profile.clone(), ..Conditions::default() };
    let failed = Limits::with_thread_stack(|| {
        let harness = Harness::new(plan, &modules, &[&function.name], conditions);
        let harness = harness.map_err(|error| Error::invalid(error.to_string()))?;
        Session { harness, function, failed: 0 }.run()
    })?;
    if let (Some(profile), Some(file), Some(path)) = (profile, file, &args.profile) {
        let mut file = BufWriter::new(file);
        profile
            .finish(&mut file)
            .and_then(|()| file.flush())
            .context("cannot write the profile")?;
        tracing::info!("open {} in the Firefox Profiler, or with `samply load`", path.display());
    }
    match failed {
        Ok(0) => Ok(()),
        Ok(1) => bail!("1 record failed"),
        Ok(failed) => bail!("{failed} records failed"),
        Err(error) if is_broken_pipe(&error) => Ok(()),
        Err(error) => match error.downcast_ref() {
            Some(wasmill_engine::Error::Record(fault)) => bail!("{fault:#}"),
            _ => Err(error),
        },
    }
}

fn plan(function: &FunctionInfo, config: serde_json::Map<String, serde_json::Value>) -> Plan {
    let name = format!("module.{}", function.name);
    let keyed = |function| Operation::Keyed { key_by: KeyBy::Key, window: None, function };
    let operation = match function.kind {
        Kind::FlatMap => Operation::FlatMap(name),
        Kind::Reduce => keyed(KeyedFunction::Reduce(name)),
        Kind::Aggregate => keyed(KeyedFunction::Aggregate(name)),
        Kind::Process => keyed(KeyedFunction::Process(name)),
    };
    let is_number = matches!(function.input, ValueType::I64 | ValueType::F64);
    let stand_in = SourceSpec::stand_in(if is_number { function.input } else { ValueType::Text });
    let step = |id: &str, operation, input: Option<&str>| {
        let input = input.map(|id| Input { step: id.into(), output: None });
        Transformation::new(id.into(), operation, input.into_iter().collect())
    };
    // A function's name has no space, so these ids are free.
    let steps = vec![
        step("standard input", Operation::Source(stand_in), None),
        Transformation { config, ..step(&function.name, operation, Some("standard input")) },
        step("standard output", Operation::Sink(SinkSpec::discard()), Some(&function.name)),
    ];
    Plan { steps, ..Plan::new("call") }
}

struct Session<'a> {
    harness: Harness,
    function: &'a FunctionInfo,
    failed: usize,
}

impl Session<'_> {
    /// Returns how many records failed.
    fn run(mut self) -> Result<usize> {
        let (origins, max_record) =
            (self.harness.origins().clone(), self.harness.graphs().plan.max_record);
        let mut line = 0;
        read_source(&*Source::stdin().connector(), max_record, &origins, |lines| {
            let mut frames = Vec::new();
            for frame in Frames::new(lines).filter(Frame::is_record) {
                line += 1;
                if let Err(why) = self.parse(frame, &mut frames) {
                    self.fail(&format!("stdin:{line}: {why}"));
                }
            }
            let now = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
            self.harness.set_clock(now.max(self.harness.now()))?;
            self.harness.feed(0, &frames)?;
            self.show()
        })?;
        self.harness.end()?;
        self.show().map(|()| self.failed)
    }

    /// A line is `KEY<TAB>VALUE`, as `text` output is, unless a flat_map reads it as text.
    fn parse(&self, line: Frame<'_>, out: &mut Vec<u8>) -> Result<(), String> {
        let (value_type, is_keyed) =
            (self.harness.inputs()[0].value_type, self.function.kind != Kind::FlatMap);
        if !is_keyed && value_type == ValueType::Text {
            out.extend_from_slice(line.bytes());
            return Ok(());
        }
        let text = String::from_utf8_lossy(line.value().unwrap_or_default());
        let record = match text.split_once('\t') {
            Some((key, value)) => Record::keyed(key, value),
            None if is_keyed => {
                return Err("a function with state needs lines of KEY<TAB>VALUE".into());
            }
            None => Record::new(&*text),
        };
        record.encode(Tag::RECORD, value_type, line.attrs().rest(), out)
    }

    fn fail(&mut self, why: &str) {
        self.failed += 1;
        let _ = writeln!(io::stderr(), "error: {why}");
    }

    /// Prints the main output, and the named ones on standard error.
    fn show(&mut self) -> Result<()> {
        let named = self.function.outputs.iter().map(|output| Some(output.name.as_str()));
        for name in [None].into_iter().chain(named) {
            let (output, mut text) = (self.harness.output(name)?, Vec::new());
            let encoding = Encoding { format: Format::Text, envelope: true };
            encoding.encode(&output.take(), output.value_type, &mut text);
            let Some(name) = name else {
                io::stdout().write_all(&text)?;
                continue;
            };
            for line in String::from_utf8_lossy(&text).lines() {
                writeln!(io::stderr(), "{name}: {line}")?;
            }
        }
        self.harness.take_faults().iter().for_each(|fault| self.fail(&format!("{fault:#}")));
        Ok(())
    }
}
