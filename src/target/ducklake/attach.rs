//! Starts an engine with the lake attached: its extensions, its secrets, and a new lake if need be.

use std::path::Path;
use std::time::Instant;

use duckdb::Connection;
use secrecy::{ExposeSecret, SecretString};

use super::errors::explain;
use super::storage::Storage;
use super::{LAKE, on_postgres};
use crate::config::{DataPath, DuckLake, EngineOptions, LakeCatalog, S3};
use crate::error::{Error, Result};
use crate::shutdown;
use crate::sql::{identifier, literal};
use crate::target::Access;
use crate::target::duckdb::engine::{self, Resources};
use crate::target::extensions::install_and_load;
use crate::target::file::errors::is_lock_conflict;

/// Without these, libpq waits for hours on a server that has gone.
const POSTGRES_DEFAULTS: [(&str, &str); 5] = [
    ("connect_timeout", "30"),
    ("keepalives_idle", "30"),
    ("keepalives_interval", "10"),
    ("keepalives_count", "3"),
    ("tcp_user_timeout", "60000"),
];

pub struct Engine {
    /// For what must happen outside the open transaction.
    pub side: Connection,
    pub storage: Storage,
    pub resources: Resources,
    /// What PostgreSQL knows this engine's connections by, if it holds the lake.
    pub application_name: Option<String>,
    pub inlines_rows: bool,
    pub has_missed_lock: bool,
}

impl Engine {
    pub fn start(address: &DuckLake, options: &EngineOptions, access: Access) -> Result<(Self, Connection)> {
        let connection =
            engine::open(":memory:", options, &[("preserve_insertion_order", "false")]).map_err(Error::bug)?;
        let resources = engine::configure(&connection, options, None, 0)?;
        let mut address = address.clone();
        let application_name = prepare(&connection, &mut address)?;

        let attacher = Attacher { connection: &connection, address: &address };
        let is_real = attacher.attach_or_create(access)?;
        let (mut storage, mut inlines_rows) = (Storage::default(), false);
        if matches!(access, Access::Write { .. }) {
            let data_path: String = attacher.ask(&format!("SELECT data_path FROM ducklake_settings('{LAKE}')"))?;
            storage = Storage::new(&data_path, &address)?;
            if let Some(link) = storage.link() {
                attacher.execute(&format!("DETACH {LAKE}"))?;
                attacher.attach(&format!(", DATA_PATH {}, OVERRIDE_DATA_PATH true", path_literal(&link)))?;
            }
            inlines_rows = attacher.ask(&format!(
                "SELECT count(*) > 0 FROM {LAKE}.options() WHERE option_name = 'data_inlining_row_limit' AND value <> '0'"
            ))?;
        }
        attacher.execute(&format!("USE {LAKE}"))?;

        let side = connection.try_clone().map_err(Error::bug)?;
        let application_name = application_name.filter(|_| is_real);
        Ok((Self { side, storage, resources, application_name, inlines_rows, has_missed_lock: false }, connection))
    }
}

/// Loads the extensions and hands them their secrets. Gives the name that PostgreSQL will know this engine by.
fn prepare(connection: &Connection, address: &mut DuckLake) -> Result<Option<String>> {
    // The engine's text could quote a part of the secret.
    let create_secret = |options: Vec<String>| {
        connection.execute_batch(&format!("CREATE SECRET ({})", options.join(", "))).map_err(|_| {
            Error::config("DuckDB refused catalog_password or one of the S3 options. Check them for stray characters.")
        })
    };
    let option = |name: &str, value: &SecretString| format!("{name} {}", literal(value.expose_secret()));

    install_and_load(connection, "ducklake")?;
    if let Some(S3 { key_id, secret_key, session_token, region, endpoint, uses_tls }) = &address.s3 {
        install_and_load(connection, "httpfs")?;
        let mut options = vec!["TYPE s3".to_owned(), option("KEY_ID", key_id), option("SECRET", secret_key)];
        // Left out, it would come from the environment, and belong to other keys.
        options.push(option("SESSION_TOKEN", &session_token.clone().unwrap_or_default()));
        options.extend(region.iter().map(|region| option("REGION", region)));
        options.extend(
            endpoint.iter().map(|host| option(&format!("URL_STYLE 'path', USE_SSL {uses_tls}, ENDPOINT"), host)),
        );
        create_secret(options)?;
    }
    match &mut address.catalog {
        LakeCatalog::DuckDb(_) => Ok(None),
        LakeCatalog::Sqlite(_) => install_and_load(connection, "sqlite_scanner").map(|()| None),
        LakeCatalog::Postgres(server) => {
            install_and_load(connection, "postgres_scanner")?;
            if let Some(password) = &server.password {
                create_secret(vec!["TYPE postgres".to_owned(), option("PASSWORD", password)])?;
            }
            for (key, value) in POSTGRES_DEFAULTS {
                server.parameters.entry(key.to_owned()).or_insert_with(|| value.to_owned());
            }
            let name = format!("destination-motherduck-{:016x}", fastrand::u64(..));
            server.parameters.insert("application_name".to_owned(), name.clone());
            Ok(Some(name))
        }
    }
}

struct Attacher<'a> {
    connection: &'a Connection,
    address: &'a DuckLake,
}

impl Attacher<'_> {
    /// Gives `false` if the lake is missing and only a sync may create it. An empty database then takes its place.
    fn attach_or_create(&self, access: Access) -> Result<bool> {
        let data_path = self.address.data_path.as_ref().map(|path| match path {
            DataPath::Folder(folder) => format!(", DATA_PATH {}", path_literal(&folder.path)),
            DataPath::S3(url) => format!(", DATA_PATH {}", literal(url)),
        });
        if self.address.catalog.file().is_none_or(|file| file.path.exists()) {
            let mode = if access == Access::Read { ", READ_ONLY" } else { ", CREATE_IF_NOT_EXISTS false" };
            match self.attach(&format!("{}{mode}", data_path.as_deref().unwrap_or_default())) {
                Err(error) if error.message.contains("creating a new DuckLake is explicitly disabled") => {}
                outcome => return outcome.map(|()| true),
            }
        }
        if access != Access::Read {
            let data_path = data_path.ok_or_else(|| {
                Error::config(
                    "The lake does not exist yet. Set data_path to a folder or an s3:// address for its files.",
                )
            })?;
            self.try_storage(&data_path)?;
            self.try_catalog()?;
            if access != Access::Check {
                return self.attach(&data_path).map(|()| true);
            }
        }
        self.execute(&format!("ATTACH ':memory:' AS {LAKE}")).map(|()| false)
    }

    fn attach(&self, options: &str) -> Result<()> {
        // Inlined rows pass through SQL in which DuckLake replaces placeholders such as {SNAPSHOT_ID}.
        let mut options = format!("DATA_INLINING_ROW_LIMIT 0{options}");
        if let Some(schema) = &self.address.catalog_schema {
            options += &format!(", METADATA_SCHEMA {}", literal(schema));
        }
        if matches!(self.address.catalog, LakeCatalog::Sqlite(_)) && !options.contains(", READ_ONLY") {
            // Otherwise any reader keeps a commit from completing.
            options += ", META_JOURNAL_MODE 'WAL'";
        }
        let path = literal(&format!("ducklake:{}", self.address.catalog));
        let started = Instant::now();
        loop {
            match self.connection.execute_batch(&format!("ATTACH {path} AS {LAKE} ({options})")) {
                Err(error) if is_lock_conflict(&error.to_string()) && started.elapsed() < self.address.lock_timeout => {
                    shutdown::sleep(shutdown::POLL_INTERVAL)?;
                }
                outcome => return outcome.map_err(|error| explain(&error.to_string())),
            }
        }
    }

    /// A lake's data path is fixed when it is created, so a wrong one must show before that.
    fn try_storage(&self, data_path: &str) -> Result<()> {
        self.execute(&format!(
            "ATTACH 'ducklake:duckdb::memory:' AS trial (DATA_INLINING_ROW_LIMIT 0{data_path}); \
             BEGIN; CREATE TABLE trial._airbyte_check AS SELECT 1 AS proof; ROLLBACK; DETACH trial"
        ))
    }

    fn try_catalog(&self) -> Result<()> {
        match &self.address.catalog {
            LakeCatalog::Sqlite(file) | LakeCatalog::DuckDb(file) => {
                let folder = file.path.parent().unwrap_or(&file.path);
                let trial = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
                trial.map(drop).map_err(|error| crate::target::file::errors::cannot_create(file, &error))
            }
            postgres => {
                let schema = self.address.catalog_schema.as_deref().map(identifier);
                let enter =
                    schema.map(|it| format!("CREATE SCHEMA IF NOT EXISTS {it}; SET LOCAL search_path = {it}; "));
                let create = format!("{}CREATE TABLE _airbyte_check (proof int)", enter.unwrap_or_default());
                let (path, create) = (literal(&postgres.to_string()), on_postgres("trial", &create));
                self.execute(&format!("ATTACH {path} AS trial; BEGIN; {create}; ROLLBACK; DETACH trial"))
            }
        }
    }

    fn execute(&self, statements: &str) -> Result<()> {
        // See `run_or_roll_back`.
        let outcome =
            self.connection.execute_batch(statements).inspect_err(|_| drop(self.connection.execute_batch("ROLLBACK")));
        outcome.map_err(|error| explain(&error.to_string()))
    }

    fn ask<T: duckdb::types::FromSql>(&self, query: &str) -> Result<T> {
        self.connection.query_row(query, [], |row| row.get(0)).map_err(|error| explain(&error.to_string()))
    }
}

fn path_literal(path: &Path) -> String {
    literal(&path.to_string_lossy())
}
