//! Several named aggregates, which give one JSON object.

use std::ops::Range;

use wasmill_abi::{Frame, Parts, ValueType, append};
use wasmill_sandbox::Fault;

use super::accumulator::{Accumulator, Operand};
use super::distinct::DistinctCounts;
use super::{Accumulate, Failure, Members, put, take};
use crate::Result;
use crate::element::WEIGHT;
use crate::expr::{self, AggregateFunction, Reader, Scope, write_name};
use crate::graph::{Program, Statistics};
use crate::operator::Context;
use crate::operator::calculate::KEY_IS_JSON;
use crate::state;
use crate::value::{elements, write_json_string};

pub struct StatisticsFold {
    program: Program<Statistics>,
    /// For the members' own expressions, which name no column.
    result_reader: Reader,
    /// `,"name":` for each part of the key that has a name, and for each member.
    key_names: Vec<Option<Vec<u8>>>,
    member_names: Vec<Vec<u8>>,
    /// Those that the record which was read last has, each with its function's number.
    operands: Vec<(usize, Operand)>,
    key_is_json: bool,
    /// How many further records that one stands for.
    repeats: u32,
    /// For each aggregate with a `FILTER`, whether that holds.
    filters: Vec<bool>,
    distinct: DistinctCounts,
    /// Where each function's result is in the summary at hand.
    results: Vec<Range<usize>>,
    scratch: Vec<u8>,
}

/// All that is kept for one key and window.
pub struct Group {
    /// Whether the key is JSON, as `7` may be, and not mere text.
    key_is_json: bool,
    accumulators: Vec<Accumulator>,
}

impl StatisticsFold {
    pub fn new(program: Program<Statistics>) -> Self {
        let spelled = |name: &String| {
            let mut json = vec![b','];
            write_name(name, &mut json);
            json
        };
        StatisticsFold {
            result_reader: Reader::new(Scope {
                input: ValueType::Json,
                ..program.reader.scope.clone()
            }),
            key_names: program.code.key_names.iter().map(|it| it.as_ref().map(spelled)).collect(),
            member_names: program.code.members.iter().map(|(name, _)| spelled(name)).collect(),
            filters: vec![false; program.code.aggregates.len()],
            distinct: DistinctCounts::new(&program.code.aggregates),
            program,
            operands: Vec::new(),
            key_is_json: false,
            repeats: 0,
            results: Vec::new(),
            scratch: Vec::new(),
        }
    }

    fn functions(&self) -> impl Iterator<Item = (usize, AggregateFunction)> {
        self.program.code.aggregates.iter().map(|aggregate| aggregate.function).enumerate()
    }

    /// Writes the result into `scratch`.
    fn write(&mut self, record: Parts<'_>, key_is_json: bool, now: i64) -> expr::Result<()> {
        let (key, json) = (record.key.unwrap_or_default(), &mut self.scratch);
        json.clear();
        match &self.key_names[..] {
            names if self.program.code.is_key_array => {
                for (name, part) in names.iter().zip(elements(key)) {
                    name.iter()
                        .for_each(|name| [name, part].iter().for_each(|it| append(json, it)));
                }
            }
            [Some(name)] => {
                append(json, name);
                match key {
                    [] => append(json, b"null"),
                    _ if key_is_json => append(json, key),
                    _ => write_json_string(key, json),
                }
            }
            _ => {}
        }
        let mut row = self.result_reader.read(record, now)?;
        row.aggregates = &self.results;
        for (name, (_, expr)) in self.member_names.iter().zip(&self.program.code.members) {
            append(json, name);
            expr.write_json(&row, json)?;
        }
        json[0] = b'{';
        json.push(b'}');
        Ok(())
    }
}

impl Accumulate for StatisticsFold {
    type Acc = Group;

    #[inline]
    fn read(&mut self, record: Frame<'_>, now: i64) -> expr::Result<()> {
        let Program { reader, code } = &mut self.program;
        let row = reader.read(record.into(), now)?;
        self.key_is_json = record.attrs().get(KEY_IS_JSON).is_some();
        let weight = record.attrs().get(WEIGHT).and_then(<[u8]>::first_chunk);
        self.repeats = weight.map_or(0, |it| u32::from_le_bytes(*it).saturating_sub(1));
        self.operands.clear();
        for (index, aggregate) in code.aggregates.iter().enumerate() {
            let explain =
                |stop: Box<expr::Stop>| format!("in {}, {}", aggregate.text, stop.message());
            if let Some((filter, first)) = &aggregate.filter {
                if *first == index {
                    self.filters[index] = filter.holds(&row).map_err(explain)?;
                }
                if !self.filters[*first] {
                    continue;
                }
            }
            let operand = match Operand::read_quickly(aggregate, &row) {
                None => Operand::read(aggregate, &row, &mut self.scratch).map_err(explain)?,
                quick => quick,
            };
            if let Some(operand) = operand {
                self.operands.push((index, operand));
            }
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, acc: &mut Option<Group>, members: &mut Members<'_>) -> Result<(), Failure> {
        let group = match acc {
            Some(group) => group,
            None => {
                // In a window of time, the members end with it.
                if members.scope.is_none() {
                    members.clear()?;
                }
                let accumulators = self.functions().map(|(_, it)| Accumulator::new(it)).collect();
                acc.insert(Group { key_is_json: self.key_is_json, accumulators })
            }
        };
        self.distinct.add(&self.operands, &mut group.accumulators, members)?;
        self.operands.iter().try_for_each(|(index, operand)| {
            let function = self.program.code.aggregates[*index].function;
            if self.repeats > 0 {
                group.accumulators[*index].count_more(operand, self.repeats);
            }
            group.accumulators[*index].add((*index, function), operand, members)
        })
    }

    fn merge(
        &self,
        acc: &mut Group,
        other: Group,
        members: &mut Members<'_>,
    ) -> Result<(), Failure> {
        self.distinct.merge(&mut acc.accumulators, members)?;
        let mut all = acc.accumulators.iter_mut().zip(self.functions()).zip(other.accumulators);
        all.try_for_each(|((acc, function), other)| acc.merge(function, other, members))
    }

    fn decode(&self, mut bytes: &[u8]) -> state::Result<Group> {
        let key_is_json = take(&mut bytes)?;
        let mut accumulators = Vec::with_capacity(self.program.code.aggregates.len());
        for _ in self.functions() {
            accumulators.push(take(&mut bytes)?);
        }
        Ok(Group { key_is_json, accumulators })
    }

    fn encode(&self, acc: &Group, out: &mut Vec<u8>) {
        put(&acc.key_is_json, out);
        acc.accumulators.iter().for_each(|acc| put(acc, out));
    }

    fn summarize(
        &self,
        acc: &mut Group,
        members: &Members<'_>,
        out: &mut Vec<u8>,
    ) -> state::Result {
        // After that, each result's JSON has its length before it.
        out.push(acc.key_is_json.into());
        for (acc, function) in acc.accumulators.iter_mut().zip(self.functions()) {
            out.extend([0; 4]);
            let start = out.len();
            acc.result(function, members)?.write_json(out);
            let len = (out.len() - start) as u32;
            out[start - 4..start].copy_from_slice(&len.to_le_bytes());
        }
        Ok(())
    }

    fn emit(&mut self, summary: Parts<'_>, cx: &mut Context) -> Result {
        let (bytes, mut at) = (summary.value.unwrap_or_default(), 1);
        let key_is_json = bytes.starts_with(&[1]);
        self.results.clear();
        while let Some(len) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
            at = self.results.push_mut(at + 4..at + 4 + u32::from_le_bytes(*len) as usize).end;
        }
        match self.write(summary, key_is_json, cx.time.now) {
            Ok(()) => Parts { value: Some(&self.scratch), ..summary }.write(cx.main()),
            Err(stop) => {
                let why = format!("in its result, {}", stop.message());
                cx.fail(Parts { value: None, ..summary }, Fault::new(why))?
            }
        }
        Ok(())
    }
}
