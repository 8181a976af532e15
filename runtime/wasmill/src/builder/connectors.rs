//! Sources and sinks, as the builder and the job file describe them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use wasmill_connectors::{
    Encoding, FileSink, FileSource, FollowSource, HttpSource, Reading, Roll, SocketSource,
    StdoutSink, StreamSource, Writing, kafka,
};
use wasmill_engine::connector::{self, Connector, SinkSpec, SourceSpec};
use wasmill_engine::plan::Operation;

use crate::{FileMode, Format, Http, Kafka, PostgresSink, PostgresSource};

#[derive(Clone, Debug)]
enum From {
    Socket(String),
    Reconnecting(String),
    Listen(String),
    Http(Http),
    Stdin,
    File(String),
    Follow(String),
    Kafka(Kafka),
    Postgres(PostgresSource),
}

/// Where records come from.
#[derive(Clone, Debug)]
pub struct Source {
    from: From,
    base: PathBuf,
    format: Option<Format>,
    settings: Reading,
    rate: Option<f64>,
    allows_loss: bool,
    is_offline: bool,
}

impl Source {
    fn new(from: From) -> Self {
        Source {
            from,
            base: PathBuf::new(),
            format: None,
            settings: Reading::default(),
            rate: None,
            allows_loss: false,
            is_offline: false,
        }
    }

    /// Connects to `HOST:PORT`, and ends when the peer closes.
    pub fn socket(address: &str) -> Self {
        Source::new(From::Socket(address.to_owned()))
    }

    /// Connects to `HOST:PORT` until it works, and again whenever the connection ends.
    pub fn reconnecting(address: &str) -> Self {
        Source::new(From::Reconnecting(address.to_owned()))
    }

    /// Reads every client that connects to `HOST:PORT`, or to `PORT` on loopback.
    pub fn listen(address: &str) -> Self {
        Source::new(From::Listen(address.to_owned()))
    }

    /// Serves HTTP, and reads the body of each POST.
    pub fn http(http: Http) -> Self {
        Source::new(From::Http(http))
    }

    /// Reads standard input.
    pub fn stdin() -> Self {
        Source::new(From::Stdin)
    }

    /// Reads a file, a folder or a glob.
    pub fn file(path: &str) -> Self {
        Source::new(From::File(path.to_owned()))
    }

    /// Reads a file, a folder or a glob, and then what is added to it, through rotations.
    pub fn follow(path: &str) -> Self {
        Source::new(From::Follow(path.to_owned()))
    }

    /// Reads a Kafka topic.
    pub fn kafka(topic: Kafka) -> Self {
        Source::new(From::Kafka(topic))
    }

    /// Reads a PostgreSQL table, and then its changes.
    pub fn postgres(table: PostgresSource) -> Self {
        Source::new(From::Postgres(table))
    }

    /// Sets the format. By default a file's ending decides, and anything else is text.
    pub fn format(self, format: Format) -> Self {
        Source { format: Some(format), ..self }
    }

    /// Names the encoding of input that has no byte order mark, such as `windows-1252`.
    pub fn encoding(mut self, label: &str) -> Self {
        self.settings.encoding = Some(label.to_owned());
        self
    }

    /// Says what parts CSV cells. By default each file's first rows tell.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.settings.delimiter = Some(delimiter);
        self
    }

    /// Says whether `.` or `,` is the decimal mark in CSV, and has numbers respelled as `1234.5`.
    pub fn decimal(mut self, mark: char) -> Self {
        self.settings.decimal = Some(mark);
        self
    }

    /// Says on which line the CSV header is, counting from 1, or with 0 that there is none.
    pub fn header(mut self, line: u64) -> Self {
        self.settings.header = Some(line);
        self
    }

    /// Names CSV columns that the header must have, as records are to spell them. With no header,
    /// these are all columns in order.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Names the CSV columns that [`decimal`](Self::decimal) is for. By default it is for all.
    pub fn numbers(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.numbers = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Says whether `"` or `'` encloses CSV cells, or with `None` that quotes are text.
    pub fn quote(mut self, quote: Option<char>) -> Self {
        self.settings.quote = Some(quote);
        self
    }

    /// Says that a backslash, which is the only choice, escapes the next character in CSV.
    pub fn escape(mut self, escape: char) -> Self {
        self.settings.escape = Some(escape);
        self
    }

    /// Says whether CSV rows that look like totals are skipped or are records. By default they fail.
    pub fn skip_totals(mut self, skip: bool) -> Self {
        self.settings.skip_totals = Some(skip);
        self
    }

    /// Says whether CSV rows that look like notes are skipped or are records. By default they fail.
    pub fn skip_notes(mut self, skip: bool) -> Self {
        self.settings.skip_notes = Some(skip);
        self
    }

    /// Reads the elements of this member of JSON, which is a name or a pointer such as `/data/rows`.
    pub fn records(mut self, member: &str) -> Self {
        self.settings.records = Some(member.to_owned());
        self
    }

    /// Has a source that [follows](Source::follow) files warn and go on when unread lines are
    /// gone. By default that fails the job.
    pub fn allow_loss(self, allows_loss: bool) -> Self {
        Source { allows_loss, ..self }
    }

    /// Gives at most this many records a second.
    pub fn rate(self, per_second: f64) -> Self {
        Source { rate: Some(per_second), ..self }
    }

    pub(crate) fn relative_to(self, base: &Path) -> Self {
        Source { base: base.to_owned(), ..self }
    }

    /// Says whether it is only described, and so must ask no server.
    pub(crate) fn offline(self, is_offline: bool) -> Self {
        Source { is_offline, ..self }
    }

    pub(crate) fn connector(self) -> Arc<dyn connector::Source> {
        let (format, settings) = (self.format.unwrap_or_default(), self.settings);
        match self.from {
            From::Socket(address) => {
                Arc::new(StreamSource { address: Some(address), format, settings })
            }
            From::Reconnecting(address) => {
                Arc::new(SocketSource { address, listens: false, format, settings })
            }
            From::Listen(address) => {
                Arc::new(SocketSource { address, listens: true, format, settings })
            }
            From::Http(http) => Arc::new(HttpSource::new(http, format, settings)),
            From::Follow(path) => {
                let source = FollowSource::new(&self.base, &path, self.format, settings);
                Arc::new(source.allow_loss(self.allows_loss))
            }
            From::Stdin => Arc::new(StreamSource { address: None, format, settings }),
            From::File(path) if self.is_offline => {
                Arc::new(FileSource::offline(&self.base, &path, self.format, settings))
            }
            From::File(path) => Arc::new(FileSource::new(&self.base, &path, self.format, settings)),
            From::Kafka(topic) => kafka::source(topic, &self.base, self.format),
            From::Postgres(table) => Arc::new(table),
        }
    }

    /// Its step's operation and connector.
    pub(crate) fn build(self) -> (Operation, Option<Connector>) {
        let (rate, source) = (self.rate, self.connector());
        (Operation::Source(SourceSpec { rate, ..source.spec() }), Some(Connector::Source(source)))
    }
}

#[derive(Clone, Debug)]
enum To {
    Stdout,
    File(String, FileMode),
    Kafka(Kafka),
    Postgres(PostgresSink),
    Discard,
}

/// Where records go.
#[derive(Clone, Debug)]
pub struct Sink {
    to: To,
    base: PathBuf,
    format: Option<Format>,
    envelope: bool,
    settings: Writing,
    allows_folder: bool,
    roll: Roll,
}

fn typed<T: Into<String>>(columns: impl IntoIterator<Item = (T, T)>) -> Vec<(String, String)> {
    columns.into_iter().map(|(name, of)| (name.into(), of.into())).collect()
}

impl Sink {
    fn new(to: To) -> Self {
        Sink {
            to,
            base: PathBuf::new(),
            format: None,
            envelope: true,
            settings: Writing::default(),
            allows_folder: false,
            roll: Roll::default(),
        }
    }

    /// Writes to standard output.
    pub fn stdout() -> Self {
        Sink::new(To::Stdout)
    }

    /// Writes a file, or many if `path` has patterns, as `out/{%Y-%m-%d}/part-{n}.jsonl.gz` does.
    pub fn file(path: &str, mode: FileMode) -> Self {
        Sink::new(To::File(path.to_owned(), mode))
    }

    /// Writes a Kafka topic.
    pub fn kafka(topic: Kafka) -> Self {
        Sink::new(To::Kafka(topic))
    }

    /// Writes a PostgreSQL table.
    pub fn postgres(table: PostgresSink) -> Self {
        Sink::new(To::Postgres(table))
    }

    /// Drops the records.
    pub fn discard() -> Self {
        Sink::new(To::Discard)
    }

    /// Sets the format. By default a file's ending decides, and anything else is text.
    pub fn format(self, format: Format) -> Self {
        Sink { format: Some(format), ..self }
    }

    /// Completes each of a file sink's many files this long after its first record arrived.
    pub fn roll_every(mut self, every: Duration) -> Self {
        self.roll.every = Some(every);
        self
    }

    /// Completes each of a file sink's many files at this many bytes, before compression.
    pub fn roll_size(mut self, bytes: u64) -> Self {
        self.roll.size = Some(bytes);
        self
    }

    /// With `false`, writes each value alone, without key, time or window.
    pub fn envelope(self, envelope: bool) -> Self {
        Sink { envelope, ..self }
    }

    /// Sets what parts CSV cells: by default a comma, or a semicolon beside decimal commas.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.settings.delimiter = Some(delimiter);
        self
    }

    /// Sets the decimal mark of numbers in CSV, `.` or `,`.
    pub fn decimal(mut self, mark: char) -> Self {
        self.settings.decimal = Some(mark);
        self
    }

    /// Picks and orders the CSV columns. By default they are the first record's.
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Names those of the [`columns`](Self::columns) or [`types`](Self::types) that may be in no record.
    pub fn optional(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.optional = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Gives all columns of Parquet, each with a type such as `DECIMAL(18, 2)`. A record with
    /// another member fails.
    pub fn schema<T: Into<String>>(mut self, columns: impl IntoIterator<Item = (T, T)>) -> Self {
        self.settings.schema = Some(typed(columns));
        self
    }

    /// Gives the types of some columns of Parquet. The records give the other columns.
    pub fn types<T: Into<String>>(mut self, columns: impl IntoIterator<Item = (T, T)>) -> Self {
        self.settings.types = Some(typed(columns));
        self
    }

    /// With `false`, CSV gets no apostrophe before a formula, and by default no byte order mark.
    pub fn spreadsheet(mut self, spreadsheet: bool) -> Self {
        self.settings.spreadsheet = Some(spreadsheet);
        self.settings.bom = self.settings.bom.or((!spreadsheet).then_some(false));
        self
    }

    /// Shows the bounds of windows in CSV in this IANA time zone, in place of UTC.
    pub fn zone(mut self, name: &str) -> Self {
        self.settings.zone = Some(name.to_owned());
        self
    }

    /// Says whether CSV begins with a byte order mark, as Excel needs. By default only a file does.
    pub fn bom(mut self, bom: bool) -> Self {
        self.settings.bom = Some(bom);
        self
    }

    pub(crate) fn relative_to(self, base: &Path) -> Self {
        Sink { base: base.to_owned(), ..self }
    }

    /// Says whether a file's `path` may name a folder, as it does on Flink.
    pub(crate) fn allow_folder(self, allows_folder: bool) -> Self {
        Sink { allows_folder, ..self }
    }

    /// Its step's operation and, unless it discards, its connector.
    pub(crate) fn build(self) -> (Operation, Option<Connector>) {
        let Sink { format, envelope, settings, .. } = self;
        let sink: Arc<dyn connector::Sink> = match self.to {
            To::Stdout => Arc::new(StdoutSink(
                Encoding { format: format.unwrap_or_default(), envelope },
                settings,
            )),
            To::File(path, mode) => {
                let sink = FileSink::new(&self.base, &path, mode, format, envelope, settings);
                sink.allow_folder(self.allows_folder).rolling(self.roll)
            }
            To::Kafka(topic) => kafka::sink(topic, &self.base, format),
            To::Postgres(table) => Arc::new(table),
            To::Discard => return (Operation::Sink(SinkSpec::discard()), None),
        };
        (Operation::Sink(sink.spec()), Some(Connector::Sink(sink)))
    }
}
