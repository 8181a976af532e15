//! Notices a worker that has fallen silent.

use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::time::Duration;

/// A worker is asked for this many heartbeats in one timeout.
const HEARTBEATS: u32 = 10;

/// Reads a worker's socket, and fails with [`ErrorKind::TimedOut`] once nothing has come for too long.
///
/// It counts missed heartbeats, and reads no clock. So the time for which this process was itself
/// stopped or asleep counts as one at most, and its workers have time to wake up with it.
pub struct HeartbeatMonitor {
    socket: UnixStream,
    interval: Duration,
}

impl HeartbeatMonitor {
    pub fn new(socket: UnixStream, timeout: Duration) -> io::Result<Self> {
        let interval = timeout / HEARTBEATS;
        socket.set_read_timeout(Some(interval))?;
        Ok(HeartbeatMonitor { socket, interval })
    }

    /// How often the worker should send a heartbeat.
    pub fn interval(&self) -> Duration {
        self.interval
    }
}

impl Read for HeartbeatMonitor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        for _ in 0..HEARTBEATS {
            match self.socket.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}
