//! The kinds of database that a test can load into, and how each is made and opened.

use std::env;
use std::path::{Path, PathBuf};

use duckdb::{AccessMode, Config, Connection};

use super::Lake;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A local DuckDB file.
    File,
    /// The MotherDuck route, with a second DuckDB file in the service's place.
    StandIn,
    /// A DuckLake of the kind that `TEST_LAKE` names.
    DuckLake,
    /// A throwaway database in the account of `MOTHERDUCK_TOKEN`.
    Live,
}

impl Target {
    /// The target that `TEST_TARGET` names.
    pub fn from_env() -> Self {
        match env::var("TEST_TARGET").unwrap_or_default().as_str() {
            "" | "file" => Self::File,
            "stand-in" => Self::StandIn,
            "ducklake" => Self::DuckLake,
            "live" => Self::Live,
            other => panic!("TEST_TARGET is {other}; use file, stand-in, ducklake or live"),
        }
    }
}

/// One test's database.
pub(super) struct Database {
    pub target: Target,
    pub name: String,
    pub file: PathBuf,
    pub lake: Option<Lake>,
}

impl Database {
    /// A local file or a lake is left for the binary to create. The other targets must exist beforehand.
    pub fn create(target: Target, folder: &Path) -> Self {
        let name = match target {
            Target::Live => format!("connector_test_{:016x}", fastrand::u64(..)),
            _ => "warehouse".to_owned(),
        };
        let file = folder.join(format!("{name}.duckdb"));
        let database = Self { target, name, file, lake: None };
        match target {
            Target::File | Target::DuckLake => {}
            Target::StandIn => drop(database.open(AccessMode::ReadWrite)),
            Target::Live => on_live_account(&format!("CREATE DATABASE {}", database.name))
                .expect("the throwaway database is created"),
        }
        database
    }

    pub fn destination_path(&self) -> String {
        match self.target {
            Target::File => self.file.display().to_string(),
            _ => format!("md:{}", self.name),
        }
    }

    pub fn open(&self, access: AccessMode) -> Connection {
        let connection = match self.target {
            Target::File | Target::StandIn => open_file(&self.file, access),
            Target::DuckLake => self.lake.as_ref().unwrap().open(),
            Target::Live => Connection::open(self.destination_path()),
        }
        .unwrap_or_else(|error| panic!("cannot open {}: {error}", self.destination_path()));
        // A build without ICU has no such setting, and always prints UTC.
        let _ = connection.execute_batch("SET TimeZone = 'UTC'");
        connection
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.target == Target::Live
            && let Err(error) = on_live_account(&format!("DROP DATABASE {} CASCADE", self.name))
        {
            eprintln!("drop the database {} by hand: {error}", self.name);
        }
    }
}

pub(super) fn open_file(file: &Path, access: AccessMode) -> duckdb::Result<Connection> {
    Connection::open_with_flags(file, offline()?.access_mode(access)?)
}

fn offline() -> duckdb::Result<Config> {
    Config::default().enable_autoload_extension(false)?.threads(1)
}

/// MotherDuck's extension takes the token from the environment. Without one it opens a browser.
fn on_live_account(sql: &str) -> duckdb::Result<()> {
    assert_eq!(Target::from_env(), Target::Live, "only TEST_TARGET=live may use an account");
    let has_token = env::var("MOTHERDUCK_TOKEN").is_ok_and(|token| !token.trim().is_empty());
    assert!(has_token, "TEST_TARGET=live needs MOTHERDUCK_TOKEN");
    Connection::open("md:")?.execute_batch(sql)
}
