//! A DuckLake of a test's own, on the servers that `scripts/with-lake-servers.sh` has started.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use duckdb::{Config, Connection};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Catalog {
    Postgres,
    Sqlite,
    DuckDb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Folder,
    S3,
}

pub struct Lake {
    pub catalog: Catalog,
    pub storage: Storage,
    /// Its database in PostgreSQL, and its prefix in the bucket.
    pub name: String,
    folder: PathBuf,
    /// Starting DuckDB with its extensions costs more than most tests' queries, so it is done once.
    engine: Mutex<Option<Connection>>,
}

/// A setting of `make test-ducklake`, without the `LAKE_`.
pub fn lake_setting(name: &str) -> String {
    env::var(format!("LAKE_{name}")).unwrap_or_else(|_| panic!("LAKE_{name} is not set: use `make test-ducklake`"))
}

/// The kind of lake that `TEST_LAKE` names, such as `sqlite+folder`.
pub(super) static DEFAULT_KIND: LazyLock<(Catalog, Storage)> = LazyLock::new(|| {
    let kind = env::var("TEST_LAKE").unwrap_or("postgres+s3".to_owned());
    let (catalog, storage) = kind.split_once('+').expect("TEST_LAKE is catalog+storage");
    let is_named = |kind: &dyn std::fmt::Debug, name: &str| format!("{kind:?}").eq_ignore_ascii_case(name);
    let catalog = [Catalog::Postgres, Catalog::Sqlite, Catalog::DuckDb].into_iter().find(|it| is_named(it, catalog));
    let storage = [Storage::Folder, Storage::S3].into_iter().find(|it| is_named(it, storage));
    catalog.zip(storage).expect("TEST_LAKE is postgres, sqlite or duckdb, then +folder or +s3")
});

impl Lake {
    pub(super) fn new(catalog: Catalog, storage: Storage, folder: &Path) -> Self {
        let name = format!("lake_{:016x}", fastrand::u64(..));
        if catalog == Catalog::Postgres {
            on_server(&format!("CREATE DATABASE {name}"));
        }
        Self { catalog, storage, name, folder: folder.to_owned(), engine: Mutex::new(None) }
    }

    pub(super) fn config(&self) -> Value {
        let mut config = json!({
            "destination_path": self.path(),
            "data_path": self.data_path(),
            "extension_directory": lake_setting("EXTENSIONS"),
        });
        if self.catalog == Catalog::Postgres {
            config["catalog_password"] = lake_setting("POSTGRES_PASSWORD").into();
        }
        if self.storage == Storage::S3 {
            config["s3_access_key_id"] = lake_setting("S3_KEY_ID").into();
            config["s3_secret_access_key"] = lake_setting("S3_SECRET").into();
        }
        config
    }

    pub fn path(&self) -> String {
        match self.catalog {
            Catalog::Postgres => self.path_through(&lake_setting("POSTGRES_PORT")),
            Catalog::Sqlite => format!("ducklake:sqlite:{}/warehouse.sqlite", self.folder.display()),
            Catalog::DuckDb => format!("ducklake:{}/warehouse.ducklake", self.folder.display()),
        }
    }

    /// The path of a lake in PostgreSQL, by way of another port.
    pub fn path_through(&self, port: &str) -> String {
        format!("ducklake:{}", postgres_address(port, &self.name))
    }

    pub fn s3_endpoint() -> String {
        format!("http://127.0.0.1:{}", lake_setting("S3_PORT"))
    }

    pub fn data_path(&self) -> String {
        match self.storage {
            Storage::Folder => format!("{}/files/", self.folder.display()),
            Storage::S3 => format!("s3://{}/{}/", lake_setting("S3_BUCKET"), self.name),
        }
    }

    /// Attaches it as `warehouse`, and creates it if it is missing.
    pub(super) fn open(&self) -> duckdb::Result<Connection> {
        let connection = if self.catalog == Catalog::Postgres {
            let mut engine = self.engine.lock().unwrap();
            if engine.is_none() {
                *engine = Some(self.attach()?);
            }
            engine.as_ref().unwrap().try_clone()?
        } else {
            // A catalog file is let go of with the connection.
            self.attach()?
        };
        connection.execute_batch("USE warehouse")?;
        Ok(connection)
    }

    fn attach(&self) -> duckdb::Result<Connection> {
        let connection = start_engine(self.catalog, self.storage)?;
        let (path, data_path) = (self.path(), self.data_path());
        connection.execute_batch(&format!(
            "ATTACH '{path}' AS warehouse (DATA_PATH '{data_path}', DATA_INLINING_ROW_LIMIT 0)"
        ))?;
        Ok(connection)
    }
}

impl Drop for Lake {
    fn drop(&mut self) {
        if self.catalog == Catalog::Postgres {
            on_server(&format!("DROP DATABASE {} WITH (FORCE)", self.name));
        }
    }
}

fn postgres_address(port: &str, database: &str) -> String {
    format!("postgres:host=127.0.0.1 port={port} dbname={database} user={}", lake_setting("POSTGRES_USER"))
}

fn on_server(sql: &str) {
    static SERVER: LazyLock<Mutex<Connection>> = LazyLock::new(|| {
        let connection = start_engine(Catalog::Postgres, Storage::Folder).unwrap();
        let address = postgres_address(&lake_setting("POSTGRES_PORT"), "postgres");
        connection.execute_batch(&format!("ATTACH '{address}' AS server")).unwrap();
        Mutex::new(connection)
    });
    let call = format!("CALL postgres_execute('server', '{sql}', use_transaction = false)");
    let outcome = SERVER.lock().unwrap().execute_batch(&call);
    outcome.unwrap();
}

fn start_engine(catalog: Catalog, storage: Storage) -> duckdb::Result<Connection> {
    let config = Config::default()
        .with("extension_directory", lake_setting("EXTENSIONS"))?
        .with("autoinstall_known_extensions", "false")?
        // Saves hashing them each time. The binary checks these same files' signatures.
        .allow_unsigned_extensions()?
        .threads(1)?;
    let connection = Connection::open_in_memory_with_flags(config)?;
    let quoted = |name| lake_setting(name).replace('\'', "''");
    if catalog == Catalog::Postgres {
        connection
            .execute_batch(&format!("CREATE SECRET (TYPE postgres, PASSWORD '{}')", quoted("POSTGRES_PASSWORD")))?;
    }
    if storage == Storage::S3 {
        let [key_id, secret, port] = ["S3_KEY_ID", "S3_SECRET", "S3_PORT"].map(quoted);
        connection.execute_batch(&format!(
            "CREATE SECRET (TYPE s3, KEY_ID '{key_id}', SECRET '{secret}',
                            ENDPOINT '127.0.0.1:{port}', USE_SSL false, URL_STYLE 'path')"
        ))?;
    }
    Ok(connection)
}
