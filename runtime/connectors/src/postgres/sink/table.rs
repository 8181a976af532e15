//! What the catalog says of the table.

use tokio_postgres::Row;
use tokio_postgres::types::Type as PgType;
use wasmill_engine::value::is_same_name;

use super::cell::{Kind, Type};
use super::record::{VALUE, is_for_a_member};
use super::session::Session;
use super::settings::Target;
use crate::postgres::{PgError, TableName, quote_identifier};

/// The comment of a table that the sink has created, and may add to.
pub const GROWS: &str = "Wasmill adds a column for each new member of its records.";

const RELATION: &str = "
    SELECT c.oid, nspname::text, relkind IN ('r', 'p'), relhasrules, row_security_active(c.oid),
        pg_has_role(relowner, 'USAGE') AND obj_description(c.oid, 'pg_class') IS NOT DISTINCT FROM $2
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = to_regclass($1)";

/// A domain counts as the type that it is made from.
const COLUMNS: &str = "
    WITH RECURSIVE base (attnum, oid) AS (
        SELECT attnum, atttypid FROM pg_attribute
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, typbasetype FROM base JOIN pg_type USING (oid) WHERE typtype = 'd'
    )
    SELECT attname::text AS name, format_type(t.oid, -1) AS type,
        coalesce(nullif(e.typbasetype, 0), e.oid, t.oid) AS oid,
        coalesce(e.typcategory, t.typcategory)::text AS category,
        e.oid IS NOT NULL AS is_array,
        atthasdef OR attidentity <> '' OR own.typdefault IS NOT NULL AS has_default,
        attnotnull OR own.typnotnull AS is_not_null,
        attgenerated <> '' AS is_generated, attidentity = 'a' AS is_identity
    FROM base
    JOIN pg_attribute a ON attrelid = $1 AND a.attnum = base.attnum
    JOIN pg_type own ON own.oid = atttypid
    JOIN pg_type t ON t.oid = base.oid AND t.typtype <> 'd'
    LEFT JOIN pg_type e ON e.oid = t.typelem AND t.typcategory = 'A'
    ORDER BY a.attnum";

pub struct Table {
    /// With its schema.
    pub name: TableName,
    pub columns: Vec<Column>,
    /// The columns of `upsert`.
    pub key: Vec<usize>,
    /// `COPY` ignores rules, and refuses views and row security.
    pub takes_copy: bool,
    pub has_row_security: bool,
    pub may_grow: bool,
    /// Whether it has columns that text could only fill as a JSON object.
    pub parses_text: bool,
}

pub struct Column {
    pub name: String,
    pub quoted: String,
    /// Its type in SQL, without a length: a cast would cut a value short, and an insert refuses it.
    pub cast: String,
    pub of: Type,
    /// Whether to leave it out may differ from writing null.
    pub has_default: bool,
    pub is_not_null: bool,
    /// The table computes it.
    pub is_generated: bool,
    /// An insert can set it, and an update cannot.
    pub is_identity: bool,
}

impl Table {
    /// `None` if there is no such table.
    pub async fn describe(session: &mut Session, target: &Target) -> Result<Option<Self>, PgError> {
        let found = session.query(RELATION, &[&target.table.to_string(), &GROWS]).await?;
        let Some(relation) = found.first() else { return Ok(None) };
        let (oid, is_table): (u32, bool) = (relation.try_get(0)?, relation.try_get(2)?);
        let (has_rules, has_row_security): (bool, bool) =
            (relation.try_get(3)?, relation.try_get(4)?);
        let columns = session.query(COLUMNS, &[&oid]).await?;
        let mut table = Table {
            name: TableName { schema: relation.try_get(1)?, name: target.table.name.clone() },
            columns: columns.iter().map(|row| column(row, is_table)).collect::<Result<_, _>>()?,
            key: Vec::new(),
            takes_copy: is_table && !has_rules && !has_row_security,
            has_row_security,
            may_grow: relation.try_get(5)?,
            parses_text: false,
        };
        table.parses_text = table.find(VALUE.as_bytes()).is_none()
            || table.columns.iter().any(|it| !it.has_default && is_for_a_member(&it.name));
        for name in &target.key {
            let column = table.find(name.as_bytes()).filter(|at| !table.columns[*at].is_generated);
            let name = name.escape_debug();
            let missing = || format!("`upsert` names `{name}`, and it has no such column to write");
            table.key.push(column.ok_or_else(|| PgError::permanent(missing()))?);
        }
        Ok(Some(table))
    }

    /// Finds what would fail every record. Returns the schema that the table is in, or will be.
    pub async fn check(session: &mut Session, target: &Target) -> Result<String, PgError> {
        let check = async {
            let sql =
                "SELECT current_schema()::text, current_setting('transaction_read_only') = 'on'";
            let server = session.client.query_one(sql, &[]).await?;
            if server.try_get(1)? {
                return Err(PgError::permanent("the database is read-only"));
            }
            let schema = match Table::describe(session, target).await? {
                Some(table) => {
                    table.explain_insert(session).await?;
                    table.name.schema
                }
                None => target.table.schema.clone().or(server.try_get(0)?),
            };
            schema.ok_or_else(|| PgError::permanent("no schema of the `search_path` exists"))
        };
        let doing = format!("cannot write {} in {}", target.table, target.database);
        check.await.map_err(|error| error.context(doing))
    }

    async fn explain_insert(&self, session: &Session) -> Result<(), PgError> {
        let mut sql = format!("EXPLAIN INSERT INTO {} DEFAULT VALUES", self.name);
        if !self.key.is_empty() {
            sql += &format!(" ON CONFLICT ({}) DO NOTHING", self.list(&self.key));
        }
        session.client.batch_execute(&sql).await.map_err(|error| match PgError::from(error) {
            error if error.code().is_some_and(|code| code.code() == "42P10") => {
                let key = self.list(&self.key);
                PgError::permanent(format!(
                    "`upsert` needs a primary key or a unique index on ({key})"
                ))
            }
            error => error,
        })
    }

    /// The column with that name, or else the only one that differs in case or by spaces.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        let names = || self.columns.iter().map(|column| column.name.as_bytes()).enumerate();
        names().find(|(_, own)| *own == name).map(|(at, _)| at).or_else(|| {
            let mut similar = names().filter(|(_, own)| is_same_name(own, name));
            similar.next().filter(|_| similar.next().is_none()).map(|(at, _)| at)
        })
    }

    /// The names of these columns, in SQL.
    pub fn list(&self, columns: &[usize]) -> String {
        columns.iter().map(|at| &*self.columns[*at].quoted).collect::<Vec<_>>().join(", ")
    }
}

fn column(row: &Row, is_in_table: bool) -> Result<Column, tokio_postgres::Error> {
    let kind = match (PgType::from_oid(row.try_get("oid")?), row.try_get("category")?) {
        (Some(PgType::JSON | PgType::JSONB), _) => Kind::Json,
        (Some(PgType::BYTEA), _) => Kind::Bytea,
        (Some(PgType::INT2 | PgType::INT4 | PgType::INT8), _) => Kind::Integer,
        (Some(PgType::DATE), _) => Kind::Date,
        (Some(PgType::TIMESTAMP | PgType::TIMESTAMPTZ), _) => Kind::Timestamp,
        (Some(PgType::BOOL | PgType::UUID), _) | (_, "D" | "T" | "I") => Kind::Other,
        (_, "N") => Kind::Number,
        _ => Kind::Text,
    };
    let name: String = row.try_get("name")?;
    Ok(Column {
        quoted: quote_identifier(&name),
        name,
        cast: row.try_get("type")?,
        of: Type { kind, is_array: row.try_get("is_array")? },
        // The catalog does not show the defaults behind a view.
        has_default: !is_in_table || row.try_get("has_default")?,
        is_not_null: row.try_get("is_not_null")?,
        is_generated: row.try_get("is_generated")?,
        is_identity: row.try_get("is_identity")?,
    })
}
