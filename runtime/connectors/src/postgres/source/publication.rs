//! The publication, which tells pgoutput the table.
//!
//! All jobs on a table share one, so that a job which is killed leaves none of its own behind. It
//! publishes each partition by itself: by way of the root, the server would not send the truncation
//! of one, and would send nulls for the old values that one has not logged.

use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::catalog::{self, PUBLISHES_GENERATED, TREE, Table};
use super::slot;
use super::state::State;
use crate::postgres::{PgError, quote_identifier};

pub fn default_name(table: &Table) -> String {
    slot::name_with(&table.name, table.oid)
}

/// Whether it exists. Refuses one that leaves out any change of `table`.
pub async fn check(client: &Client, name: &str, table: &Table) -> Result<bool, PgError> {
    let sql = format!(
        "{TREE} SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot,
            EXISTS (
                SELECT oid FROM pg_class JOIN tree USING (oid) WHERE relkind = 'r'
                EXCEPT SELECT relid FROM pg_get_publication_tables($2)),
            EXISTS (
                SELECT FROM pg_publication_rel r JOIN tree ON prrelid = tree.oid WHERE prpubid = p.oid
                AND coalesce(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL)
        FROM pg_publication p WHERE pubname::text = $2"
    );
    let Some(row) = client.query_opt(&sql, &[&table.oid, &name]).await? else { return Ok(false) };
    let table_name = &table.name;
    let (why, remedy) = if !row.try_get::<_, bool>(0)? {
        (
            "leaves out some kinds of change",
            "SET (publish = 'insert, update, delete, truncate')".into(),
        )
    } else if table.is_partitioned && row.try_get(1)? {
        ("hides the table's partitions", "SET (publish_via_partition_root = false)".into())
    } else if row.try_get(2)? {
        ("does not have the table", format!("ADD TABLE {table_name}"))
    } else if row.try_get(3)? {
        ("has only some rows or columns of the table", format!("SET TABLE {table_name}"))
    } else {
        return Ok(true);
    };
    let name = quote_identifier(name);
    Err(PgError::permanent(format!(
        "the publication {name} {why}\n\
         help: name another in `publication`, or run `ALTER PUBLICATION {name} {remedy}`"
    )))
}

/// The same for one that must exist.
pub async fn require(client: &Client, name: &str, table: &Table) -> Result<(), PgError> {
    match check(client, name, table).await? {
        true => Ok(()),
        false => {
            Err(PgError::permanent(format!("there is no publication {}", quote_identifier(name))))
        }
    }
}

/// Makes it if it is missing. Returns the table's [`State::membership`].
pub async fn ensure(client: &Client, name: &str, table: &Table) -> Result<u32, PgError> {
    if !check(client, name, table).await? {
        create(client, name, table).await?;
    }
    membership(client, name, table).await
}

async fn membership(client: &Client, name: &str, table: &Table) -> Result<u32, PgError> {
    let sql = "SELECT coalesce(r.oid, p.oid) FROM pg_publication p
        LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = $1 WHERE pubname::text = $2";
    Ok(client.query_one(sql, &[&table.oid, &name]).await?.try_get(0)?)
}

/// Refuses a table that is not the one of `state`, or has not been published ever since. Its stream
/// would only lack changes, without a word.
pub async fn check_unbroken(client: &Client, table: &Table, state: &State) -> Result<(), PgError> {
    let (name, publication) = (&table.name, &state.publication);
    if table.oid != state.table {
        return Err(PgError::permanent(format!(
            "{name} is not the table that the job has been reading"
        )));
    }
    require(client, publication, table).await?;
    if membership(client, publication, table).await? != state.membership {
        let why =
            format!("{name} has been out of the publication {publication}, so changes may be lost");
        return Err(PgError::permanent(why));
    }
    Ok(())
}

/// Refuses a table that the role cannot publish, or whose updates and deletes would then fail.
pub async fn check_creation(client: &Client, name: &str, table: &Table) -> Result<(), PgError> {
    let (name, table_name) = (quote_identifier(name), &table.name);
    if table.is_partitioned && !table.has_primary_key {
        return Err(PgError::permanent(format!(
            "{table_name} has no primary key, so once it is published the server would refuse \
             updates and deletes in each new partition\n\
             help: add a primary key, or make a publication yourself and name it in `publication`"
        )));
    }
    let gets_identity = lacks_key(table);
    if let Some(leaf) = table.leaves.iter().find(|leaf| !leaf.has_identity && !gets_identity) {
        return Err(PgError::permanent(format!(
            "{0} has no replica identity, so once it is published the server would refuse its \
             updates and deletes\n\
             help: add a primary key, or run `ALTER TABLE {0} REPLICA IDENTITY FULL`",
            leaf.name
        )));
    }
    let sql = format!(
        "{TREE} SELECT attname::text FROM pg_attribute JOIN pg_class ON oid = attrelid
        JOIN tree USING (oid) WHERE (relreplident = 'f' OR $2) AND attgenerated = 'v' LIMIT 1"
    );
    if let Some(row) = client.query_opt(&sql, &[&table.oid, &gets_identity]).await? {
        return Err(PgError::permanent(format!(
            "{table_name} has the virtual column {} and no key as its replica identity, so once it \
             is published the server would refuse its updates and deletes\n\
             help: make that column `STORED`",
            quote_identifier(row.try_get(0)?)
        )));
    }
    let sql = "SELECT pg_has_role(relowner, 'USAGE')
        AND has_database_privilege(current_database(), 'CREATE') FROM pg_class WHERE oid = $1";
    if client.query_one(sql, &[&table.oid]).await?.try_get(0)? {
        return Ok(());
    }
    Err(PgError::permanent(format!(
        "to publish {table_name}, the role must own it and have `GRANT CREATE ON DATABASE`\n\
         help: as its owner, run `{}`",
        creation(&name, table)
    )))
}

/// Whether it is a plain table whose rows only all their columns can identify.
fn lacks_key(table: &Table) -> bool {
    !table.is_partitioned
        && table.leaves.iter().any(|leaf| !leaf.has_identity && leaf.has_default_identity)
}

/// The statements that make the publication `name`, which is quoted. The server refuses updates and
/// deletes on a published table with no replica identity, and to publish only inserts would lose them.
fn creation(name: &str, table: &Table) -> String {
    let create = format!("CREATE PUBLICATION {name} FOR TABLE {}", table.name);
    match lacks_key(table) {
        true => format!("ALTER TABLE {} REPLICA IDENTITY FULL; {create}", table.name),
        false => create,
    }
}

async fn create(client: &Client, name: &str, table: &Table) -> Result<(), PgError> {
    check_creation(client, name, table).await?;
    let mut sql = creation(&quote_identifier(name), table);
    if lacks_key(table) {
        // All other queries of the table wait behind `ALTER TABLE`, so it gives up soon and retries.
        sql.insert_str(0, "SET LOCAL lock_timeout = '250ms'; ");
    }
    // Without this, such a server refuses updates to a table whose identity has such a column.
    if catalog::check_server(client).await? >= PUBLISHES_GENERATED {
        sql += " WITH (publish_generated_columns = stored)";
    }
    match client.batch_execute(&sql).await {
        // Another job has come first.
        Err(error)
            if error.code() == Some(&SqlState::DUPLICATE_OBJECT)
                || error.code() == Some(&SqlState::UNIQUE_VIOLATION) =>
        {
            Ok(())
        }
        Err(error) => {
            Err(PgError::from(error).context(format_args!("cannot publish {}", table.name)))
        }
        Ok(()) => {
            if lacks_key(table) {
                tracing::warn!(
                    "{} has no primary key, so the job has set its `REPLICA IDENTITY FULL`: the \
                     server now logs the whole old row for each update and delete",
                    table.name
                );
            }
            Ok(())
        }
    }
}
