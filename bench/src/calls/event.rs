//! What the `events` example parses. The native peer and the peers' guests all include this file.

#[derive(serde::Deserialize)]
pub struct Event<'a> {
    #[serde(borrow)]
    pub user: std::borrow::Cow<'a, str>,
    pub amount: i64,
    pub ts: i64,
}
