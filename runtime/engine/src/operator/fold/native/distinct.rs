//! Exact counts of different values.
//!
//! The counts of one column with different `FILTER`s share their members. A member's number has a bit
//! for each count that has had it.

use xxhash_rust::xxh3::xxh3_128;

use super::Members;
use super::accumulator::{Accumulator, Operand};
use crate::expr::{Aggregate, AggregateFunction, Expr};
use crate::state::Result;

const RECENT: usize = 1 << 15;

/// The `count(DISTINCT ...)` functions of a step.
pub struct DistinctCounts {
    /// The numbers of those that share members. The first of each names them.
    groups: Vec<Vec<usize>>,
    /// For each of the step's functions that is one, the first of its group and its own bit.
    places: Vec<Option<(usize, usize)>>,
    /// Hashes of members that have just been looked up, and their bits. Most values come again soon,
    /// and this is much quicker than the store.
    recent: Vec<([u8; 16], u64)>,
}

fn count_bits(group: &[usize], bits: u64, accumulators: &mut [Accumulator]) {
    for (bit, index) in group.iter().enumerate() {
        if let Accumulator::Count(count) = &mut accumulators[*index] {
            *count += (bits >> bit & 1) as i64;
        }
    }
}

impl DistinctCounts {
    pub fn new(aggregates: &[Aggregate]) -> Self {
        let column = |index: usize| match aggregates[index].operand {
            Expr::Column(column) => Some(column),
            _ => None,
        };
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (index, aggregate) in aggregates.iter().enumerate() {
            let shares = |group: &&mut Vec<usize>| {
                group.len() < 64 && column(index).is_some() && column(group[0]) == column(index)
            };
            match groups.iter_mut().find(shares) {
                _ if !matches!(aggregate.function, AggregateFunction::Distinct) => {}
                Some(group) => group.push(index),
                None => groups.push(vec![index]),
            }
        }
        let recent = vec![Default::default(); if groups.is_empty() { 0 } else { RECENT }];
        let place = |index| {
            groups.iter().find_map(|it| Some((it[0], it.iter().position(|own| *own == index)?)))
        };
        DistinctCounts { places: (0..aggregates.len()).map(place).collect(), groups, recent }
    }

    #[inline]
    pub fn add(
        &mut self,
        operands: &[(usize, Operand)],
        accumulators: &mut [Accumulator],
        members: &mut Members<'_>,
    ) -> Result {
        if self.groups.is_empty() {
            return Ok(());
        }
        let mut identity = [0; 48];
        identity[..16].copy_from_slice(&members.identity().to_le_bytes());
        for group in &self.groups {
            let (mut bits, mut member) = (0, &[][..]);
            for (index, operand) in operands {
                if let (Some((first, bit)), Operand::Member(own)) = (self.places[*index], operand)
                    && first == group[0]
                {
                    (bits, member) = (bits | 1 << bit, own);
                }
            }
            if bits == 0 {
                continue;
            }
            identity[16..24].copy_from_slice(&(group[0] as u64).to_le_bytes());
            identity[24..][..member.len()].copy_from_slice(member);
            let hash = xxh3_128(&identity[..24 + member.len()]);
            let known = &mut self.recent[hash as usize % RECENT];
            if known.0 != hash.to_le_bytes() || known.1 & bits != bits {
                let old = members.update(group[0], member, |old| old | bits)?;
                count_bits(group, bits & !old, accumulators);
                *known = (hash.to_le_bytes(), old | bits);
            }
        }
        Ok(())
    }

    /// Takes in the members of the session that is being merged.
    pub fn merge(&self, accumulators: &mut [Accumulator], members: &mut Members<'_>) -> Result {
        self.groups.iter().try_for_each(|group| {
            members.each_merged(group[0], |members, member, bits| {
                let old = members.update(group[0], member, |old| old | bits)?;
                count_bits(group, bits & !old, accumulators);
                Ok(())
            })
        })
    }
}
