//! Records as the lines that a WASI command reads, and the lines that it prints as a reply.

use wasmill_abi::{Frame, Frames, HEADER_LEN, Parts, Tag};

use crate::as_utf8;
use crate::stop::Stop;

/// The records of one call.
#[derive(Default)]
pub(crate) struct Lines {
    pub text: Vec<u8>,
    pub count: usize,
    /// The input frame of the first line, which all output answers.
    first: usize,
    /// The input frames that cannot be a line, each with why.
    refused: Vec<(usize, &'static str)>,
}

impl Lines {
    pub fn new(frames: &[u8]) -> Self {
        let mut lines = Lines { text: Vec::with_capacity(frames.len()), ..Lines::default() };
        for (index, frame) in Frames::new(frames).enumerate().filter(|(_, it)| it.is_record()) {
            match line_of(frame) {
                Ok(line) => lines.push(index, line),
                Err(why) => lines.refused.push((index, why)),
            }
        }
        lines
    }

    fn push(&mut self, index: usize, line: &[u8]) {
        if self.count == 0 {
            self.first = index;
        }
        self.count += 1;
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }

    /// A record for each line of `output`, and an error for each record that was no line.
    pub fn reply(&self, output: &[u8], max_output: usize) -> Result<Vec<u8>, Stop> {
        let output = as_utf8(output)
            .ok_or_else(|| Stop::Failed("it printed bytes that are not UTF-8".into()))?;
        let mut reply = Vec::with_capacity(output.len() + self.count * HEADER_LEN);
        let refuse = |refused: &[(usize, &str)], reply: &mut Vec<u8>| {
            for (index, why) in refused {
                Parts::new(Tag::ERROR, why.as_bytes()).answering(*index as u16).write(reply);
            }
        };
        let earlier = self.refused.partition_point(|(index, _)| *index < self.first);
        refuse(&self.refused[..earlier], &mut reply);
        for line in output.lines() {
            Parts::record(line.as_bytes()).answering(self.first as u16).write(&mut reply);
            if reply.len() > max_output {
                return Err(Stop::Output(max_output));
            }
        }
        refuse(&self.refused[earlier..], &mut reply);
        Ok(reply)
    }
}

fn line_of(record: Frame<'_>) -> Result<&[u8], &'static str> {
    match record.value() {
        None => Err("the value is null, and a WASI command reads lines"),
        Some(text) if memchr::memchr(b'\n', text).is_some() || text.ends_with(b"\r") => {
            Err("the value has a line break, and a WASI command would take it for several records")
        }
        Some(text) => Ok(text),
    }
}
