//! Which of the client's properties a job may set, and which are secrets.

/// Which end of a job a Kafka step is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads.
    Source,
    /// It writes.
    Sink,
}

const COMMITS: &str = "offsets are committed with checkpoints";
const LOSES: &str = "records could be lost, repeated or reordered";

/// What the guarantees rest on: each property, its only value, and why.
pub(super) fn fixed(role: Role) -> &'static [(&'static str, &'static str, &'static str)] {
    match role {
        Role::Source => &[
            ("isolation.level", "read_committed", "aborted records would be read"),
            ("auto.offset.reset", "error", "records would be skipped silently; see `start`"),
            ("enable.auto.commit", "false", COMMITS),
            ("enable.auto.offset.store", "false", COMMITS),
            ("enable.partition.eof", "true", "the source must see where a partition ends"),
            ("allow.auto.create.topics", "false", "a misspelled topic would pass for an empty one"),
        ],
        Role::Sink => &[
            ("acks", "all", LOSES),
            ("enable.idempotence", "true", LOSES),
            ("delivery.report.only.error", "false", "the sink must know what has arrived"),
            ("partitioner", "murmur2_random", "keys go where Java's client puts them"),
        ],
    }
}

/// Whether a property's value must never be shown.
pub fn is_secret(name: &str) -> bool {
    const MARKS: [&str; 8] = [
        "passw",
        "passphrase",
        "secret",
        "key.pem",
        "jaas",
        "oauthbearer.config",
        "token",
        "user.info",
    ];
    let name = name.to_lowercase();
    MARKS.iter().any(|mark| name.contains(mark)) && !name.ends_with(".url")
}

/// Whether the client has such a property. The value of any other may be a secret.
pub fn is_known(name: &str) -> bool {
    let is_unknown = |why: String| why.contains("No such configuration property");
    cfg!(feature = "kafka")
        && !name.contains('\0')
        && !super::accepts(name, "").is_err_and(is_unknown)
}

/// Refuses a property that the client does not know, or that would break a guarantee.
pub fn check_property(role: Role, name: &str, value: &str) -> Result<(), String> {
    // The client knows several of them by more than one name.
    let proper = match name.strip_prefix("topic.").unwrap_or(name) {
        "request.required.acks" => "acks",
        "auto.commit.enable" => "enable.auto.commit",
        name => name,
    };
    let fixed = fixed(role).iter().find(|(name, ..)| *name == proper);
    let why = match (proper, fixed) {
        ("acks", Some(_)) if value == "-1" => return Ok(()),
        // It only ever stands for `start`, and does not reach the client.
        ("auto.offset.reset", Some(_)) if matches!(value, "earliest" | "latest") => return Ok(()),
        ("auto.offset.reset", Some(_)) if value != "error" => {
            "can only be `earliest` or `latest`; see `start`"
        }
        (_, Some((_, only, _))) if value == *only => return Ok(()),
        (_, Some((_, only, why))) => &format!("can only be `{only}`: {why}"),
        ("bootstrap.servers" | "metadata.broker.list", _) => "cannot be set; use the key `brokers`",
        ("group.id", _) => "cannot be set; use a source's key `group`",
        ("plugin.library.paths", _) => "cannot be set: a plugin could change or drop records",
        ("transactional.id", _) if role == Role::Source => "is for a sink",
        ("transactional.id", _) if value.is_empty() => "is empty",
        _ => &match super::accepts(name, value) {
            Ok(()) => return Ok(()),
            Err(why) if is_secret(name) => format!("is refused: {}", hide(&why, value)),
            Err(why) => format!("is refused: {why}"),
        },
    };
    Err(format!("the property `{}` {why}", name.escape_debug()))
}

pub(super) fn hide(text: &str, secret: &str) -> String {
    if secret.is_empty() { text.to_owned() } else { text.replace(secret, "[hidden]") }
}
