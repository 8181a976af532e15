//! What the server's catalog says of its settings, a table and its types.

use tokio_postgres::Client;

use super::json::Type;
use super::pgoutput::ColumnInfo;
use super::state::Lsn;
use crate::postgres::{PgError, TableName, quote_identifier};

/// The table with the OID `$1` and all below it, as `tree`. Unlike `pg_partition_tree`, it takes no
/// locks.
pub const TREE: &str = "
    WITH RECURSIVE tree (oid) AS (
        SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)";

const OLDEST_VERSION: i32 = 13;
/// From this version on, a publication can have stored generated columns.
pub const PUBLISHES_GENERATED: i32 = 18;

/// Refuses a server that cannot give changes. Returns its major version.
pub async fn check_server(client: &Client) -> Result<i32, PgError> {
    let sql = "SELECT current_setting('server_version_num')::int / 10000, pg_is_in_recovery(),
        current_setting('wal_level'), current_setting('max_wal_senders')::int,
        current_setting('max_replication_slots')::int";
    let row = client.query_one(sql, &[]).await?;
    let (version, wal_level): (i32, &str) = (row.try_get(0)?, row.try_get(2)?);
    let change = |setting, is, wanted| {
        format!(
            "the server has `{setting} = {is}`, and so gives no changes\n\
             help: run `ALTER SYSTEM SET {setting} = {wanted}`, and restart the server"
        )
    };
    Err(PgError::permanent(if version < OLDEST_VERSION {
        format!(
            "the server is PostgreSQL {version}, and the source needs {OLDEST_VERSION} or later"
        )
    } else if row.try_get(1)? {
        "the server is a standby\nhelp: name the primary, or add `target_session_attrs=read-write` \
         to a `url` with several hosts"
            .into()
    } else if wal_level != "logical" {
        change("wal_level", wal_level, "logical")
    } else if row.try_get::<_, i32>(3)? == 0 {
        change("max_wal_senders", "0", "10")
    } else if row.try_get::<_, i32>(4)? == 0 {
        change("max_replication_slots", "0", "10")
    } else {
        return Ok(version);
    }))
}

/// A place after every commit so far, which replication will soon pass: since this takes a
/// transaction id, a commit follows it, and the server flushes that.
pub async fn end_of_log(client: &Client) -> Result<Lsn, PgError> {
    let sql = "SELECT pg_current_wal_insert_lsn()::text, txid_current()";
    client.query_one(sql, &[]).await?.try_get::<_, &str>(0)?.parse()
}

/// A plain table or a partition: what has rows of its own.
pub struct Leaf {
    pub oid: u32,
    /// As SQL.
    pub name: String,
    /// Whether it has a replica identity.
    pub has_identity: bool,
    /// Whether nobody has chosen one for it, so that it is the primary key or nothing.
    pub has_default_identity: bool,
}

pub struct Table {
    pub oid: u32,
    /// As SQL.
    pub name: String,
    pub is_partitioned: bool,
    pub has_primary_key: bool,
    pub leaves: Vec<Leaf>,
}

impl Table {
    /// Refuses what is no table whose changes can be read.
    pub async fn find(client: &Client, name: &TableName) -> Result<Table, PgError> {
        let sql = "
            SELECT oid, oid::regclass::text, relkind::text, has_table_privilege(oid, 'SELECT'),
                row_security_active(oid), current_user::text,
                EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate)
            FROM pg_class c WHERE oid = to_regclass($1)";
        let found = client.query_opt(sql, &[&name.to_string()]).await?;
        let row = found.ok_or_else(|| PgError::permanent(format!("there is no table {name}")))?;
        let (oid, name, kind): (u32, String, &str) =
            (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
        let role = quote_identifier(row.try_get(5)?);
        let why = if !["r", "p"].contains(&kind) {
            format!("{name} is a view or the like, and only a table has changes")
        } else if !row.try_get::<_, bool>(3)? {
            format!("the role may not read {name}\nhelp: run `GRANT SELECT ON {name} TO {role}`")
        } else if row.try_get(4)? {
            format!(
                "row-level security hides rows of {name} from the role, though not their changes\n\
                 help: run `ALTER ROLE {role} BYPASSRLS`"
            )
        } else {
            let (is_partitioned, has_primary_key) = (kind == "p", row.try_get(6)?);
            let leaves = leaves(client, oid).await?;
            if is_partitioned || leaves.len() == 1 {
                return Ok(Table { oid, name, is_partitioned, has_primary_key, leaves });
            }
            format!("other tables inherit from {name}, which is supported only for partitions")
        };
        Err(PgError::permanent(why))
    }
}

pub async fn leaves(client: &Client, table: u32) -> Result<Vec<Leaf>, PgError> {
    let sql = format!(
        "{TREE} SELECT oid, oid::regclass::text, relkind = 'r' AND relpersistence = 'p',
            relreplident = 'f' OR EXISTS (
                SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate AND
                CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END),
            relreplident = 'd'
        FROM pg_class c JOIN tree USING (oid) WHERE relkind <> 'p' ORDER BY 1"
    );
    let mut leaves = Vec::new();
    for row in client.query(&sql, &[&table]).await? {
        let name = row.try_get(1)?;
        if !row.try_get::<_, bool>(2)? {
            let why = format!("{name} is unlogged or foreign, so the log has none of its changes");
            return Err(PgError::permanent(why));
        }
        let (has_identity, has_default_identity) = (row.try_get(3)?, row.try_get(4)?);
        leaves.push(Leaf { oid: row.try_get(0)?, name, has_identity, has_default_identity });
    }
    Ok(leaves)
}

/// The columns that pgoutput would send through `publication`.
pub async fn columns(
    client: &Client,
    table: u32,
    publication: &str,
) -> Result<Vec<ColumnInfo>, PgError> {
    let sql = "
        SELECT attname::text, atttypid, relreplident = 'f' OR EXISTS (
            SELECT FROM pg_index WHERE indrelid = attrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
            AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
        FROM pg_attribute JOIN pg_class ON oid = attrelid
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated::text IN (
            '', (SELECT to_jsonb(p) ->> 'pubgencols' FROM pg_publication p WHERE pubname = $2))
        ORDER BY attnum";
    let rows = client.query(sql, &[&table, &publication]).await?;
    let column = |row: &tokio_postgres::Row| {
        let (name, type_oid) = (row.try_get(0)?, row.try_get(1)?);
        Ok(ColumnInfo { name, type_oid, is_identity: row.try_get(2)? })
    };
    rows.iter().map(column).collect()
}

/// Looks through domains and arrays. A type that has been dropped since is text.
pub async fn type_of(client: &Client, mut oid: u32) -> Result<Type, PgError> {
    const MAX_NESTING: usize = 32;
    let sql = "
        SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, typtype <> 'd', typdelim
        FROM pg_type WHERE oid = $1 AND (typtype = 'd' OR typoutput = 'array_out'::regproc)";
    let mut delimiters = Vec::new();
    for _ in 0..MAX_NESTING {
        if Type::builtin(oid).is_some() {
            break;
        }
        let Some(row) = client.query_opt(sql, &[&oid]).await? else { break };
        oid = row.try_get(0)?;
        if row.try_get(1)? {
            delimiters.push(row.try_get::<_, i8>(2)? as u8);
        }
    }
    let innermost = Type::builtin(oid).unwrap_or(Type::Text);
    Ok(delimiters.into_iter().rfold(innermost, |element, it| Type::Array(Box::new(element), it)))
}
