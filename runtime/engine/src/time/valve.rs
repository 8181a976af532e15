//! Merges the watermarks and statuses of a task's input channels.

use super::min_tree::MinTree;
use crate::element::{StreamElement, StreamStatus};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// Its watermark counts towards the minimum.
    Aligned,
    /// It woke behind the last output, and counts once it has caught up.
    Behind,
    Idle,
    Ended,
}

/// No call costs more than a logarithm of the number of channels.
pub struct StatusWatermarkValve {
    channels: Vec<(Standing, i64)>,
    /// How many channels have each standing.
    counts: [usize; 4],
    /// The watermarks of the aligned channels.
    aligned: MinTree,
    /// The channels that have ended, whose numbers new ones take.
    ended: Vec<usize>,
    /// The largest watermark that any channel has had.
    largest: i64,
    watermark: i64,
    status: StreamStatus,
}

impl StatusWatermarkValve {
    pub fn new(channels: usize) -> Self {
        let mut valve = StatusWatermarkValve {
            channels: Vec::new(),
            counts: [0; 4],
            aligned: MinTree::new(),
            ended: Vec::new(),
            largest: i64::MIN,
            watermark: i64::MIN,
            status: StreamStatus::Active,
        };
        for _ in 0..channels {
            valve.add_channel(&mut Vec::new());
        }
        valve
    }

    /// Adds a channel, which holds the watermark where it is until it has caught up. Its number is
    /// that of one which has ended, or else the next.
    pub fn add_channel(&mut self, out: &mut Vec<u8>) -> usize {
        let channel = self.ended.pop().unwrap_or_else(|| {
            self.channels.push((Standing::Ended, i64::MIN));
            self.counts[Standing::Ended as usize] += 1;
            self.channels.len() - 1
        });
        self.channels[channel].1 = i64::MIN;
        self.set_standing(channel, Standing::Aligned);
        self.reconsider(out);
        channel
    }

    pub fn watermark(&self) -> i64 {
        self.watermark
    }

    pub fn is_idle(&self) -> bool {
        self.status == StreamStatus::Idle
    }

    /// The channel that the watermark waits for.
    pub fn holder(&self) -> Option<usize> {
        (self.aligned.min() < i64::MAX).then(|| self.aligned.min_slot())
    }

    #[inline]
    pub fn input_watermark(&mut self, channel: usize, watermark: i64, out: &mut Vec<u8>) {
        let (standing, own) = &mut self.channels[channel];
        if watermark <= *own {
            return;
        }
        *own = watermark;
        self.largest = self.largest.max(watermark);
        match standing {
            Standing::Aligned => self.aligned.set(channel, watermark),
            Standing::Behind if watermark >= self.watermark => {
                self.set_standing(channel, Standing::Aligned)
            }
            _ => return,
        }
        self.advance(self.aligned.min(), out);
    }

    pub fn input_status(&mut self, channel: usize, status: StreamStatus, out: &mut Vec<u8>) {
        let standing = match status {
            // What a source says of itself means nothing beyond a merge.
            StreamStatus::Partition(..) | StreamStatus::Loading | StreamStatus::Loaded => {
                if self.channels.len() == 1 {
                    StreamElement::Status(status).encode(out);
                }
                return;
            }
            StreamStatus::Idle => Standing::Idle,
            StreamStatus::Active if self.channels[channel].1 >= self.watermark => Standing::Aligned,
            // One that has had no watermark yet is new rather than behind, as one that is added.
            StreamStatus::Active if self.channels[channel].1 == i64::MIN => Standing::Aligned,
            StreamStatus::Active => Standing::Behind,
        };
        self.set_standing(channel, standing);
        self.reconsider(out);
    }

    /// An ended channel holds nothing back. Returns whether all have ended.
    pub fn input_end(&mut self, channel: usize, out: &mut Vec<u8>) -> bool {
        self.set_standing(channel, Standing::Ended);
        self.ended.push(channel);
        self.reconsider(out);
        self.counts[Standing::Ended as usize] == self.channels.len()
    }

    fn set_standing(&mut self, channel: usize, new: Standing) {
        let (standing, watermark) = &mut self.channels[channel];
        self.counts[*standing as usize] -= 1;
        self.counts[new as usize] += 1;
        *standing = new;
        self.aligned.set(channel, if new == Standing::Aligned { *watermark } else { i64::MAX });
    }

    fn any(&self, standing: Standing) -> bool {
        self.counts[standing as usize] > 0
    }

    fn reconsider(&mut self, out: &mut Vec<u8>) {
        if self.any(Standing::Aligned) {
            self.set_status(StreamStatus::Active, out);
            self.advance(self.aligned.min(), out);
        } else if self.any(Standing::Behind) {
            self.set_status(StreamStatus::Active, out);
        } else {
            // The maximum, so that the result does not depend on which channel fell silent last.
            self.advance(self.largest, out);
            if self.any(Standing::Idle) {
                self.set_status(StreamStatus::Idle, out);
            }
        }
    }

    #[inline]
    fn advance(&mut self, watermark: i64, out: &mut Vec<u8>) {
        if watermark > self.watermark {
            self.watermark = watermark;
            StreamElement::Watermark(watermark).encode(out);
        }
    }

    fn set_status(&mut self, status: StreamStatus, out: &mut Vec<u8>) {
        if std::mem::replace(&mut self.status, status) != status {
            StreamElement::Status(status).encode(out);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StreamStatus::{Active, Idle};
    use super::*;

    fn shown(out: &mut Vec<u8>) -> String {
        let show = |frame| format!("{:?}", StreamElement::decode(frame));
        wasmill_abi::Frames::new(&std::mem::take(out)).map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn emits_the_minimum_when_it_grows() {
        let (mut valve, out) = (StatusWatermarkValve::new(2), &mut Vec::new());
        valve.input_watermark(0, 10, out);
        assert_eq!(shown(out), "");
        for watermark in [5, 5, 20] {
            valve.input_watermark(1, watermark, out);
        }
        assert_eq!(shown(out), "Watermark(5) Watermark(10)");
        assert!(!valve.input_end(0, out));
        assert_eq!(shown(out), "Watermark(20)");
        assert!(valve.input_end(1, out));
    }

    #[test]
    fn a_woken_channel_rejoins_once_it_has_caught_up() {
        let (mut valve, out) = (StatusWatermarkValve::new(2), &mut Vec::new());
        valve.input_watermark(0, 10, out);
        valve.input_watermark(1, 2, out);
        valve.input_status(1, Idle, out);
        valve.input_status(1, Active, out);
        valve.input_watermark(1, 3, out);
        valve.input_watermark(0, 12, out);
        assert_eq!(shown(out), "Watermark(2) Watermark(10) Watermark(12)");
        valve.input_watermark(1, 15, out);
        valve.input_watermark(0, 30, out);
        assert_eq!(shown(out), "Watermark(15)");
    }

    #[test]
    fn a_new_channel_takes_the_place_of_one_that_has_ended() {
        let (mut valve, out) = (StatusWatermarkValve::new(2), &mut Vec::new());
        valve.input_watermark(0, 50, out);
        valve.input_watermark(1, 10, out);
        valve.input_end(0, out);
        assert_eq!(valve.add_channel(out), 0);
        valve.input_watermark(1, 30, out);
        assert_eq!((shown(out).as_str(), valve.holder()), ("Watermark(10)", Some(0)));
        valve.input_watermark(0, 20, out);
        assert_eq!(shown(out), "Watermark(20)");
    }

    #[test]
    fn all_idle_gives_the_maximum_and_then_idle() {
        let (mut valve, out) = (StatusWatermarkValve::new(2), &mut Vec::new());
        valve.input_watermark(0, 30, out);
        valve.input_watermark(1, 10, out);
        valve.input_status(0, Idle, out);
        valve.input_status(1, Idle, out);
        assert_eq!(shown(out), "Watermark(10) Watermark(30) Status(Idle)");
        valve.input_status(1, Active, out);
        assert_eq!(shown(out), "Status(Active)");
    }
}
