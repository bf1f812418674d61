//! A `ducklake:` address: where the lake's catalog is, and where its files go.

use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;

use super::local_path::LocalFile;
use super::postgres::Postgres;
use super::s3::{S3, S3Options};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub struct DuckLake {
    pub catalog: LakeCatalog,
    /// The schema of the catalog's database that holds DuckLake's own tables.
    pub catalog_schema: Option<String>,
    /// An existing lake knows its own.
    pub data_path: Option<DataPath>,
    pub s3: Option<S3>,
    /// How long to wait for another sync's transaction, or for a catalog file.
    pub lock_timeout: Duration,
    /// How long any one call may take.
    pub deadline: Duration,
}

#[derive(Debug, Clone)]
pub enum LakeCatalog {
    Postgres(Postgres),
    Sqlite(LocalFile),
    DuckDb(LocalFile),
}

#[derive(Debug, Clone)]
pub enum DataPath {
    Folder(LocalFile),
    S3(String),
}

#[derive(Deserialize)]
pub(super) struct LakeOptions {
    data_path: Option<String>,
    catalog_password: Option<String>,
    catalog_schema: Option<String>,
    #[serde(flatten)]
    s3: S3Options,
}

/// What follows `prefix`, which may be in any letter case.
pub(super) fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

impl DuckLake {
    pub(super) fn new(address: &str, options: LakeOptions, lock_timeout: Duration, deadline: Duration) -> Result<Self> {
        let catalog = LakeCatalog::new(address.trim(), options.catalog_password.map(SecretString::from), lock_timeout)?;
        let data_path = options.data_path.map(|path| DataPath::new(path.trim())).transpose()?;
        let s3 = match data_path {
            Some(DataPath::Folder(_)) => None,
            Some(DataPath::S3(_)) => Some(options.s3.resolve()?.ok_or_else(S3::missing_keys)?),
            None => options.s3.resolve()?,
        };
        Ok(Self { catalog, catalog_schema: options.catalog_schema, data_path, s3, lock_timeout, deadline })
    }

    /// Refuses a catalog or a folder that would vanish with the platform's pod.
    pub fn check_lasting(&self) -> Result<()> {
        if let Some(DataPath::Folder(folder)) = &self.data_path {
            folder.check_lasting()?;
        }
        self.catalog.file().map_or(Ok(()), LocalFile::check_lasting)
    }
}

impl LakeCatalog {
    fn new(address: &str, password: Option<SecretString>, lock_timeout: Duration) -> Result<Self> {
        let after = |prefix| strip_prefix(address, prefix);
        if let Some(rest) = after("postgres:").or_else(|| after("postgresql:")) {
            let connection = if rest.starts_with("//") { address } else { rest };
            return Postgres::new(connection, password).map(Self::Postgres);
        }
        let path = after("sqlite:").or_else(|| after("duckdb:")).unwrap_or(address);
        // Not quoted: it may be some other database's connection string, with a password.
        if path.is_empty() || path.contains([':', '=']) {
            return Err(Error::config(
                "destination_path does not name a DuckLake catalog. Write it as ducklake:postgres:host=… dbname=…, \
                 ducklake:sqlite:lake.sqlite or ducklake:lake.ducklake.",
            ));
        }
        let file = LocalFile::new(path, lock_timeout)?;
        Ok(if after("sqlite:").is_some() { Self::Sqlite(file) } else { Self::DuckDb(file) })
    }

    pub fn file(&self) -> Option<&LocalFile> {
        match self {
            Self::Postgres(_) => None,
            Self::Sqlite(file) | Self::DuckDb(file) => Some(file),
        }
    }
}

/// As `ATTACH` takes it. It holds no password.
impl std::fmt::Display for LakeCatalog {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Postgres(server) => write!(f, "postgres:{server}"),
            Self::Sqlite(file) => write!(f, "sqlite:{}", file.path.display()),
            Self::DuckDb(file) => file.path.display().fmt(f),
        }
    }
}

impl DataPath {
    fn new(given: &str) -> Result<Self> {
        match strip_prefix(given, "s3://") {
            // DuckDB would read keys from a query, and DuckLake would store them in its catalog.
            Some(rest) if !rest.is_empty() && !rest.contains(['?', '@']) => Ok(Self::S3(format!("s3://{rest}"))),
            None if !given.contains("://") => LocalFile::folder(given).map(Self::Folder),
            _ => Err(Error::config(
                "data_path must be a folder, or an address such as s3://bucket/lake/ with no keys in it. \
                 Reach other object stores through their S3 interface, with s3_endpoint.",
            )),
        }
    }
}
