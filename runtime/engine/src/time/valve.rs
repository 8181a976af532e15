//! Merges the watermarks and statuses of a task's input channels.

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

pub struct StatusWatermarkValve {
    channels: Vec<(Standing, i64)>,
    watermark: i64,
    status: StreamStatus,
}

impl StatusWatermarkValve {
    pub fn new(channels: usize) -> Self {
        let channels = vec![(Standing::Aligned, i64::MIN); channels];
        StatusWatermarkValve { channels, watermark: i64::MIN, status: StreamStatus::Active }
    }

    /// Adds a channel, which holds the watermark where it is until it has caught up.
    pub fn add_channel(&mut self, out: &mut Vec<u8>) -> usize {
        self.channels.push((Standing::Aligned, i64::MIN));
        self.reconsider(out);
        self.channels.len() - 1
    }

    /// The channel that the watermark waits for.
    pub fn holder(&self) -> Option<usize> {
        let channels = self.channels.iter().enumerate();
        let aligned = channels.filter(|(_, (standing, _))| *standing == Standing::Aligned);
        aligned.min_by_key(|(_, (_, watermark))| *watermark).map(|(channel, _)| channel)
    }

    #[inline]
    pub fn input_watermark(&mut self, channel: usize, watermark: i64, out: &mut Vec<u8>) {
        let (standing, own) = &mut self.channels[channel];
        // Only a channel at the minimum can raise it.
        let held_back = *own <= self.watermark;
        *own = watermark.max(*own);
        if *standing == Standing::Behind && *own >= self.watermark {
            *standing = Standing::Aligned;
        }
        if held_back && let Some(least) = self.least() {
            self.advance(least, out);
        }
    }

    pub fn input_status(&mut self, channel: usize, status: StreamStatus, out: &mut Vec<u8>) {
        let is_only = self.channels.len() == 1;
        let (standing, own) = &mut self.channels[channel];
        *standing = match status {
            StreamStatus::Partition(..) if is_only => {
                return StreamElement::Status(status).encode(out);
            }
            // Beyond a merge, no step has a watermark for each partition.
            StreamStatus::Partition(..) => return,
            StreamStatus::Idle => Standing::Idle,
            StreamStatus::Active if *own >= self.watermark => Standing::Aligned,
            StreamStatus::Active => Standing::Behind,
        };
        self.reconsider(out);
    }

    /// An ended channel holds nothing back. Returns whether all have ended.
    pub fn input_end(&mut self, channel: usize, out: &mut Vec<u8>) -> bool {
        self.channels[channel].0 = Standing::Ended;
        self.reconsider(out);
        self.channels.iter().all(|(standing, _)| *standing == Standing::Ended)
    }

    fn least(&self) -> Option<i64> {
        let aligned = self.channels.iter().filter(|(standing, _)| *standing == Standing::Aligned);
        aligned.map(|(_, watermark)| *watermark).min()
    }

    fn reconsider(&mut self, out: &mut Vec<u8>) {
        let any = |wanted: Standing| self.channels.iter().any(|channel| channel.0 == wanted);
        let (active, idle) = (any(Standing::Aligned) || any(Standing::Behind), any(Standing::Idle));
        if active {
            self.set_status(StreamStatus::Active, out);
            self.advance(self.least().unwrap_or(i64::MIN), out);
            return;
        }
        // The maximum, so that the result does not depend on which channel fell silent last.
        let most = self.channels.iter().map(|(_, watermark)| *watermark).max();
        self.advance(most.unwrap_or(i64::MIN), out);
        if idle {
            self.set_status(StreamStatus::Idle, out);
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
        valve.input_status(1, Idle, out);
        valve.input_status(1, Active, out);
        valve.input_watermark(1, 3, out);
        valve.input_watermark(0, 12, out);
        assert_eq!(shown(out), "Watermark(10) Watermark(12)");
        valve.input_watermark(1, 15, out);
        valve.input_watermark(0, 30, out);
        assert_eq!(shown(out), "Watermark(15)");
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
