//! For tests: a second DuckDB file or a local DuckLake, attached where MotherDuck would be.
//!
//! `MOTHERDUCK_STAND_IN` names a folder of `<database>.duckdb` or `<database>.ducklake` files.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::connect::Opened;
use crate::config::{EngineOptions, MotherDuck};
use crate::sql::{identifier, literal};
use crate::target::duckdb::engine;
use crate::target::file::errors;

pub fn folder() -> Option<PathBuf> {
    std::env::var_os("MOTHERDUCK_STAND_IN").map(PathBuf::from)
}

pub fn open(folder: &Path, address: &MotherDuck, options: &EngineOptions) -> Result<Opened, String> {
    let database = address.database.as_deref().unwrap_or("my_db");
    let [file, lake] = ["duckdb", "ducklake"].map(|kind| folder.join(format!("{database}.{kind}")));
    let name = identifier(database);
    let attach = if lake.exists() {
        let extension = literal(&std::env::var("DUCKLAKE_EXTENSION").unwrap_or_default());
        format!("LOAD {extension}; ATTACH {} AS {name}", literal(&format!("ducklake:{}", lake.display())))
    } else if file.exists() {
        format!("ATTACH {} AS {name}", literal(&file.to_string_lossy()))
    } else {
        return Err(format!("Invalid Input Error: no database/share named '{database}' found"));
    };

    let connection = engine::open(":memory:", options, &[]).map_err(|error| error.to_string())?;
    loop {
        match connection.execute_batch(&format!("{attach}; USE {name}")).map_err(|error| error.to_string()) {
            Ok(()) => {
                return Ok((
                    connection,
                    "SELECT type FROM duckdb_databases() WHERE database_name = current_database()",
                ));
            }
            Err(text) if errors::is_lock_conflict(&text) => std::thread::sleep(Duration::from_millis(20)),
            Err(text) => return Err(text),
        }
    }
}

/// Notes a statement that would have been a round trip.
pub fn log(statement: &str) {
    let open = |folder: PathBuf| OpenOptions::new().create(true).append(true).open(folder.join("statements.log")).ok();
    if let Some(mut log) = folder().and_then(open) {
        let _ = log.write_all(format!("{}\n", statement.replace('\n', " ")).as_bytes());
    }
}
