//! A connection in replication mode, which tokio-postgres lacks.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use postgres_protocol::message::backend::Header;
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio_postgres::error::SqlState;
use wasmill_engine::clock::{Clock, SystemClock};

use super::pgoutput::{Cell, Parser};
use super::state::Lsn;
use crate::postgres::PgError;

const READ_SIZE: usize = 64 << 10;
/// The server sends no larger message.
const MAX_MESSAGE_LEN: usize = 1 << 30;

/// The server counts time from the year 2000.
const SERVER_EPOCH_MICROS: i64 = 946_684_800_000_000;

pub trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

pub struct Wire {
    pub input: Input,
    pub output: Output,
}

pub struct Input {
    socket: ReadHalf<Box<dyn Socket>>,
    buffer: BytesMut,
}

pub struct Output(WriteHalf<Box<dyn Socket>>);

impl Input {
    /// Whether the next message is whole in the buffer, so that [`Self::next`] would not wait.
    pub fn has_message(&self) -> bool {
        matches!(Header::parse(&self.buffer), Ok(Some(it)) if self.buffer.len() > it.len() as usize)
    }

    /// The tag and the body of the next message. An `ErrorResponse` is an error.
    pub async fn next(&mut self) -> Result<(u8, Bytes), PgError> {
        loop {
            let header = Header::parse(&self.buffer)?.map(|it| (it.tag(), it.len() as usize));
            match header {
                Some((_, len)) if len > MAX_MESSAGE_LEN => return Err(unexpected()),
                Some((tag, len)) if self.buffer.len() > len => {
                    self.buffer.advance(5);
                    let body = self.buffer.split_to(len - 4).freeze();
                    match tag {
                        b'E' => return Err(server_error(&body)),
                        // Notices, and the values of settings.
                        b'N' | b'S' => {}
                        _ => return Ok((tag, body)),
                    }
                }
                _ => {
                    if self.buffer.capacity() - self.buffer.len() < READ_SIZE / 4 {
                        self.buffer.reserve(READ_SIZE);
                    }
                    if self.socket.read_buf(&mut self.buffer).await? == 0 {
                        return Err(PgError::transient("the server closed the connection"));
                    }
                }
            }
        }
    }

    /// The next `DataRow` of a query's answer, until the server is ready for another.
    pub async fn next_row(&mut self) -> Result<Option<Bytes>, PgError> {
        loop {
            match self.next().await? {
                (b'D', row) => return Ok(Some(row)),
                (b'Z', _) => return Ok(None),
                _ => {}
            }
        }
    }
}

impl Output {
    pub async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<(), PgError> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        self.0.write_all(&message).await?;
        Ok(self.0.flush().await?)
    }

    /// Confirms the log up to `confirmed`, and asks the server how far it has read.
    ///
    /// The second message claims nothing, so that the server does not take this for a standby whose
    /// flushes its commits should wait for.
    pub async fn send_status(&mut self, confirmed: Lsn) -> Result<(), PgError> {
        let clock = SystemClock.epoch_micros().saturating_sub(SERVER_EPOCH_MICROS) as u64;
        self.send(|out| {
            for (lsn, wants_reply) in [(confirmed.0, false), (0, true)] {
                let mut status = vec![b'r'];
                // What is written, flushed and applied, and the client's clock.
                for field in [lsn, lsn, lsn, clock] {
                    status.put_u64(field);
                }
                status.push(wants_reply.into());
                frontend::CopyData::new(&status[..])?.write(out);
            }
            Ok(())
        })
        .await
    }
}

impl Wire {
    pub fn new(socket: Box<dyn Socket>) -> Self {
        let (socket, output) = tokio::io::split(socket);
        Wire { input: Input { socket, buffer: BytesMut::new() }, output: Output(output) }
    }

    pub async fn send_query(&mut self, sql: &str) -> Result<(), PgError> {
        self.output.send(|out| frontend::query(sql, out)).await
    }

    /// The last row that `sql` gives, with nulls as empty text. After an error the connection is
    /// of no more use.
    pub async fn query(&mut self, sql: &str) -> Result<Vec<String>, PgError> {
        self.send_query(sql).await?;
        let mut last = Vec::new();
        while let Some(row) = self.input.next_row().await? {
            let text = |cell| match cell {
                Cell::Text(text) => String::from_utf8_lossy(text).into_owned(),
                _ => String::new(),
            };
            last = Parser(&row).data_row().ok_or_else(unexpected)?.map(text).collect();
        }
        Ok(last)
    }

    /// Runs `START_REPLICATION`, whose answer is a stream in both directions.
    pub async fn start_stream(&mut self, command: &str) -> Result<(), PgError> {
        self.send_query(command).await?;
        match self.input.next().await? {
            (b'W', _) => Ok(()),
            _ => Err(unexpected()),
        }
    }
}

pub fn unexpected() -> PgError {
    PgError::permanent("the server sent a message that does not fit the protocol")
}

fn server_error(body: &[u8]) -> PgError {
    let field = |kind: u8| {
        let value = body.split(|byte| *byte == 0).find_map(|field| field.strip_prefix(&[kind]));
        value.map(String::from_utf8_lossy)
    };
    let mut message = field(b'M').unwrap_or_default().into_owned();
    for more in [b'D', b'H'].into_iter().filter_map(field) {
        message += &format!(" ({})", more.trim_end_matches('.'));
    }
    PgError::from_server(SqlState::from_code(&field(b'C').unwrap_or_default()), message)
}
