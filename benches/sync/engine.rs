//! Runs SQL on DuckDB with default settings, always in a second copy of this program.
//!
//! That gives the baseline its own stdin and resource figures. It also keeps the parent small,
//! which matters because a child's peak memory starts from its parent's.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Subcommand;
use duckdb::Connection;

use crate::Result;

#[derive(Subcommand)]
pub enum Task {
    /// Runs a file of statements on a database.
    Execute { database: PathBuf, script: PathBuf },
    /// Prints the one text value that the query in a file returns.
    Query { database: PathBuf, script: PathBuf },
}

impl Task {
    pub fn perform(&self) -> Result<()> {
        let (Task::Execute { database, script } | Task::Query { database, script }) = self;
        let connection = Connection::open(database)?;
        let sql = fs::read_to_string(script)?;
        match self {
            Task::Execute { .. } => connection.execute_batch(&sql)?,
            Task::Query { .. } => {
                let value: String = connection.query_row(&sql, [], |row| row.get(0))?;
                print!("{value}");
            }
        }
        Ok(())
    }
}

pub fn execute(database: &Path, script: &Path) -> Result<Command> {
    child("execute", database, script)
}

pub fn query(database: &Path, script: &Path) -> Result<Command> {
    child("query", database, script)
}

fn child(task: &str, database: &Path, script: &Path) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.arg(task).arg(database).arg(script);
    Ok(command)
}
