//! Checks a step's query, and wraps it so that the server makes the JSON.

use tokio_postgres::error::SqlState;

use super::session::Connection;

pub struct Query {
    pub text: String,
    pub args: usize,
    pub many: bool,
}

impl Query {
    /// A statement with the same parameters that gives one row: the number of the query's rows, and
    /// their objects with commas between them, or null if those have more than `max_answer` bytes.
    pub async fn to_sql(&self, server: &Connection, max_answer: usize) -> Result<String, String> {
        let refused = |error| format!("the server refuses `query`: {error}");
        let statement = server.prepare(&self.text).await.map_err(refused)?;
        let (parameters, args) = (statement.params().len(), self.args);
        if parameters != args {
            return Err(match parameters {
                0 => "`query` does not use `args`; write $1 for the first, with no quotes".into(),
                _ => format!("`query` has parameters up to ${parameters}, and `args` has {args}"),
            });
        }
        let names: Vec<_> = statement.columns().iter().map(|column| column.name()).collect();
        if let Some(at) = (1..names.len()).find(|at| names[..*at].contains(&names[*at])) {
            return Err(format!(
                "`query` has two columns called `{}`; give one another name with `AS`",
                names[at]
            ));
        }
        // One row more than can be an answer is enough to tell.
        let limit = if self.many { max_answer / "{}".len() + 1 } else { 2 };
        // It is one statement, so only comments can follow its `;`. The server knows which that is.
        let semicolons = self.text.rmatch_indices(';').map(|(at, _)| at);
        for end in [self.text.len()].into_iter().chain(semicolons) {
            let sql = format!(
                "SELECT count(*), \
                 CASE WHEN sum(octet_length(object) + 1) <= {max_answer} + 1 \
                 THEN string_agg(object, ',') END \
                 FROM (SELECT row_to_json(answer.*)::text AS object \
                 FROM (\n{}\n) AS answer LIMIT {limit}) AS objects",
                &self.text[..end]
            );
            match server.prepare(&sql).await {
                Ok(_) => return Ok(sql),
                Err(error) if error.code() == Some(&SqlState::SYNTAX_ERROR) => {}
                Err(error) if error.code() == Some(&SqlState::FEATURE_NOT_SUPPORTED) => break,
                Err(error) => return Err(refused(error)),
            }
        }
        Err("`query` must be a `SELECT` that changes nothing".into())
    }
}
