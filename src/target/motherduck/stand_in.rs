//! For tests: a second DuckDB file or a local DuckLake, attached where MotherDuck would be, and the service's faults.
//!
//! `MOTHERDUCK_STAND_IN` names a folder of `<database>.duckdb` or `<database>.ducklake` files.
//! `docs/development.md` lists the failpoints.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::array::RecordBatch;

use crate::config::{EngineOptions, MotherDuck};
use crate::failpoint;
use crate::sql::{identifier, literal};
use crate::target::SharedConnection;
use crate::target::duckdb::{connection, engine};
use crate::target::file::errors;

/// Part of the names of the tables that the present engine's copy of the catalog lacks.
static UNLISTED: Mutex<Option<String>> = Mutex::new(None);
/// Connections that the client has lost, and whose transactions the server keeps open.
static ABANDONED: Mutex<Vec<SharedConnection>> = Mutex::new(Vec::new());

pub fn folder() -> Option<PathBuf> {
    std::env::var_os("MOTHERDUCK_STAND_IN").map(PathBuf::from)
}

/// Like the service, it ignores the name's letter case.
pub fn open(folder: &Path, address: &MotherDuck, options: &EngineOptions) -> Result<duckdb::Connection, String> {
    let find = |kind: &str| {
        let wanted = format!("{}.{kind}", address.database);
        let mut files = fs::read_dir(folder).ok()?.flatten();
        files.find(|file| file.file_name().eq_ignore_ascii_case(&wanted)).map(|file| file.path())
    };
    let mut script = match (find("ducklake"), find("duckdb")) {
        (Some(lake), _) => {
            let extension = literal(&std::env::var("DUCKLAKE_EXTENSION").unwrap_or_default());
            format!("LOAD {extension}; ATTACH {}", literal(&format!("ducklake:{}", lake.display())))
        }
        (None, Some(file)) => format!("ATTACH {}", literal(&file.to_string_lossy())),
        (None, None) => {
            return Err(format!("Invalid Input Error: no database/share named '{}' found", address.database));
        }
    };
    script += &format!("; USE {}", identifier(&address.database));
    if let Some(collation) = failpoint::text("remote_collation") {
        script += &format!("; SET GLOBAL default_collation = {}", literal(&collation));
    }
    *UNLISTED.lock().unwrap() = failpoint::text("remote_stale_catalog");
    append_to_log("engines.log", &address.database);

    let connection = engine::open(":memory:", options, &[]).map_err(|error| error.to_string())?;
    loop {
        match connection.execute_batch(&script).map_err(|error| error.to_string()) {
            Err(text) if errors::is_lock_conflict(&text) => std::thread::sleep(Duration::from_millis(20)),
            outcome => return outcome.map(|()| connection),
        }
    }
}

/// Logs a statement of a sync, and gives the error that a test wants in place of its result.
pub fn before_statement(connection: &SharedConnection, statement: &str) -> Result<(), String> {
    append_to_log("statements.log", &statement.replace('\n', " "));
    let Some(error) = failpoint::text("remote_statement") else { return Ok(()) };
    if let Some(milliseconds) = failpoint::number("remote_keeps_transaction_ms") {
        ABANDONED.lock().unwrap().push(Arc::clone(connection));
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(milliseconds as u64));
            ABANDONED.lock().unwrap().clear();
        });
    }
    Err(error)
}

/// Runs a statement, with DuckDB's functions in place of MotherDuck's.
pub fn round_trip(connection: &SharedConnection, statement: &str) -> Result<Vec<RecordBatch>, String> {
    if folder().is_none() {
        return connection::run(connection, statement);
    }
    if let Some(argument) = statement.strip_prefix("SELECT md_interrupt_server_connection") {
        failpoint::text("remote_interrupt").map_or(Ok(()), Err)?;
        let is_other = format!("SELECT current_connection_id() <> {argument}");
        let is_kept = |lost: &SharedConnection| lost.lock().unwrap().query_row(&is_other, [], |row| row.get(0));
        ABANDONED.lock().unwrap().retain(|lost| is_kept(lost).unwrap_or(true));
        return connection::run(connection, "SELECT true");
    }
    let kind = literal(&failpoint::text("remote_database_type").unwrap_or("motherduck".to_owned()));
    let mut statement = statement
        .replace("md_current_client_connection_id()", "current_connection_id()")
        .replace("duckdb_databases()", &format!("(SELECT database_name, {kind} AS type FROM duckdb_databases())"))
        .replace(
            "md_all_databases()",
            "(SELECT *, database_name AS alias, true AS is_attached FROM duckdb_databases())",
        );
    if let Some(part) = &*UNLISTED.lock().unwrap() {
        let listed = format!("(FROM duckdb_columns() WHERE NOT contains(table_name, {}))", literal(part));
        statement = statement.replace("duckdb_columns()", &listed);
    }
    connection::run(connection, &statement)
}

fn append_to_log(name: &str, line: &str) {
    let open = |folder: PathBuf| OpenOptions::new().create(true).append(true).open(folder.join(name)).ok();
    if let Some(mut log) = folder().and_then(open) {
        let _ = log.write_all(format!("{line}\n").as_bytes());
    }
}
