//! The configuration: raw JSON, checked against `spec.json`, to one type that the rest trusts.

mod ducklake;
mod local_path;
mod motherduck;
mod postgres;
mod s3;
mod settings;
mod spec;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use ducklake::{DataPath, DuckLake, LakeCatalog};
pub use local_path::LocalFile;
pub use motherduck::MotherDuck;
pub use s3::S3;
pub use spec::spec;

use crate::error::{Error, Result};
use crate::protocol::read_json_file;
use crate::schema::ColumnType;

#[derive(Debug)]
pub struct Config {
    pub address: Address,
    pub tables: TableOptions,
    pub engine: EngineOptions,
}

#[derive(Debug, Clone)]
pub enum Address {
    File(LocalFile),
    /// `:memory:`, which can be checked but not synced to.
    Memory,
    MotherDuck(MotherDuck),
    DuckLake(Box<DuckLake>),
}

/// The options that decide what tables look like.
#[derive(Debug, Deserialize)]
pub struct TableOptions {
    pub schema: String,
    pub cdc_deletion_mode: DeletionMode,
    pub dedup_on_overwrite: bool,
    pub allow_unconfirmed_overwrite: bool,
    pub number_type: NumberType,
    pub naming: Naming,
    pub undeclared_fields: UndeclaredFields,
    pub nested_types: NestedTypes,
    #[serde(default)]
    pub history: Vec<String>,
    #[serde(default)]
    pub column_types: Vec<TypeOverride>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeletionMode {
    Hard,
    Soft,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Naming {
    Lowercase,
    SnakeCase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UndeclaredFields {
    Ignore,
    Keep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NumberType {
    Auto,
    Double,
    Decimal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NestedTypes {
    Json,
    Native,
}

#[derive(Debug, Deserialize)]
pub struct TypeOverride {
    pub stream: String,
    pub namespace: Option<String>,
    pub field: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    pub format: Option<String>,
}

/// The options of the embedded DuckDB.
#[derive(Debug, Clone, Deserialize)]
pub struct EngineOptions {
    #[serde(skip)]
    pub memory_limit: Option<u64>,
    pub threads: Option<usize>,
    pub temp_directory: Option<PathBuf>,
    #[serde(default)]
    pub extensions: Vec<String>,
    pub extension_directory: Option<PathBuf>,
    pub autoinstall_extensions: bool,
    pub autoload_extensions: bool,
    pub allow_community_extensions: bool,
    #[serde(skip)]
    pub settings: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct AddressOptions {
    destination_path: String,
    motherduck_api_key: Option<String>,
    lock_timeout_seconds: u64,
    motherduck_timeout_seconds: u64,
    #[serde(flatten)]
    lake: ducklake::LakeOptions,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with_default_schema(path, None)
    }

    /// `schema` takes the place of the spec's default.
    pub fn read_with_default_schema(path: &Path, schema: Option<&str>) -> Result<Self> {
        let expected = r#"the configuration, such as {"destination_path": "warehouse.duckdb"}"#;
        let mut raw: Value = read_json_file("config", path, expected)?;
        if let Some(options) = raw.as_object_mut()
            && !options.get("schema").is_some_and(spec::is_set)
        {
            options.insert("schema".to_owned(), schema.into());
        }
        motherduck::hide_tokens(&raw);
        Self::from_json(raw)
    }

    pub fn from_json(mut raw: Value) -> Result<Self> {
        settings::normalize(&mut raw)?;
        let valid = spec::validate(raw)?;
        let mut engine: EngineOptions = part_of(&valid)?;
        engine.memory_limit = valid["memory_limit"].as_str().map(parse_memory_limit).transpose()?;
        engine.settings = settings::read(&valid)?;
        Ok(Self { address: part_of::<AddressOptions>(&valid)?.resolve()?, tables: part_of(&valid)?, engine })
    }
}

impl Address {
    /// Refuses a database that would vanish when the sync ends.
    pub fn check_lasting(&self) -> Result<()> {
        match self {
            Self::File(file) => file.check_lasting(),
            Self::Memory => Err(Error::config(
                "destination_path is :memory:, so the data would vanish when the sync ends. \
                 Name a file, or a MotherDuck database as md:name.",
            )),
            Self::MotherDuck(_) => Ok(()),
            Self::DuckLake(lake) => lake.check_lasting(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file) => file.path.display().fmt(f),
            Self::Memory => f.write_str(":memory:"),
            Self::MotherDuck(address) => write!(f, "md:{}", address.database),
            Self::DuckLake(lake) => write!(f, "ducklake:{}", lake.catalog),
        }
    }
}

impl AddressOptions {
    fn resolve(self) -> Result<Address> {
        let path = self.destination_path.trim();
        if path == ":memory:" {
            return Ok(Address::Memory);
        }
        let [lock_timeout, deadline] =
            [self.lock_timeout_seconds, self.motherduck_timeout_seconds].map(Duration::from_secs);
        if let Some(address) = motherduck::strip_scheme(path) {
            MotherDuck::new(address, self.motherduck_api_key, deadline).map(Address::MotherDuck)
        } else if let Some(address) = ducklake::strip_prefix(path, "ducklake:") {
            Ok(Address::DuckLake(Box::new(DuckLake::new(address, self.lake, lock_timeout, deadline)?)))
        } else {
            LocalFile::new(path, lock_timeout).map(Address::File)
        }
    }
}

/// Whether the Airbyte platform started this process.
pub fn is_under_platform() -> bool {
    variable("WORKER_JOB_ID").is_some()
}

/// Refuses the platform's socket and protobuf modes, in which nothing would ever arrive on stdin.
pub fn check_data_channel() -> Result<()> {
    for (name, supported) in [("DATA_CHANNEL_MEDIUM", "STDIO"), ("DATA_CHANNEL_FORMAT", "JSONL")] {
        if let Some(value) = variable(name).filter(|value| !value.trim().eq_ignore_ascii_case(supported)) {
            return Err(Error::config(format!(
                "{name} is {value}, but the connector supports only {supported}. \
                 Switch off socket mode for this connection, or unset the variable."
            )));
        }
    }
    Ok(())
}

/// An environment variable that is set to something.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn part_of<'a, T: Deserialize<'a>>(valid: &'a Value) -> Result<T> {
    T::deserialize(valid).map_err(|error| Error::config(format!("The configuration is not valid: {error}.")))
}

fn parse_memory_limit(text: &str) -> Result<u64> {
    let has_unit = text.trim().ends_with(char::is_alphabetic);
    let size = text.trim().parse::<ByteSize>().ok().filter(|size| has_unit && size.as_u64() > 0);
    size.map(|size| size.as_u64()).ok_or_else(|| {
        Error::config(format!(
            "memory_limit is \"{text}\", which is not a size. Give a number and a unit, such as 2GB or 512MiB."
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn debug_text_hides_the_token() {
        for raw in [
            json!({"motherduck_api_key": "a.private.token"}),
            json!({"destination_path": "md:sales?motherduck_token=a.private.token"}),
        ] {
            let text = format!("{:?}", Config::from_json(raw).unwrap());
            assert!(text.contains("MotherDuck") && !text.contains("private"), "{text}");
        }
    }
}
