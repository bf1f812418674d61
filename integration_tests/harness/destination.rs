//! A scratch folder with a database, a configuration and an environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::target::Database;
use super::{Catalog, Lake, Message, Run, Running, Storage, Stream, Target, catalog, lake};

pub struct Destination {
    pub(super) database: Database,
    pub(super) config: Value,
    pub(super) env: BTreeMap<String, OsString>,
    pub(super) launcher: Vec<String>,
    folder: TempDir,
}

impl Destination {
    /// A destination on the target that `TEST_TARGET` names.
    pub fn new() -> Self {
        Self::on(Target::from_env())
    }

    /// A destination on a local file, whatever `TEST_TARGET` says.
    pub fn local() -> Self {
        Self::on(Target::File)
    }

    pub fn on(target: Target) -> Self {
        match target {
            // DuckDB's workers would only spin, at a fifth of these suites' time.
            Target::DuckLake => Self::on_lake(lake::DEFAULT_KIND.0, lake::DEFAULT_KIND.1).with_config("threads", 1),
            _ => Self::create(target),
        }
    }

    pub fn on_lake(catalog: Catalog, storage: Storage) -> Self {
        // Whatever a test does to the options, no request can go to AWS.
        let mut destination = Self::create(Target::DuckLake).with_env("AWS_ENDPOINT_URL", Lake::s3_endpoint());
        let lake = Lake::new(catalog, storage, destination.folder());
        (destination.config, destination.database.lake) = (lake.config(), Some(lake));
        destination
    }

    pub fn lake(&self) -> &Lake {
        self.database.lake.as_ref().expect("the destination is a lake")
    }

    fn create(target: Target) -> Self {
        let folder = TempDir::new().unwrap();
        let database = Database::create(target, folder.path());
        let mut config = json!({"destination_path": database.destination_path()});
        let mut env = BTreeMap::new();
        match target {
            Target::File | Target::DuckLake => {}
            Target::StandIn => config["motherduck_api_key"] = json!("stand-in"),
            Target::Live => {
                env.insert("MOTHERDUCK_TOKEN".into(), env::var_os("MOTHERDUCK_TOKEN").unwrap());
            }
        }
        Self { database, config, env, launcher: Vec::new(), folder }
    }

    pub fn with_config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.set_config(key, value);
        self
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.set_env(name, value);
        self
    }

    pub fn set_config(&mut self, key: &str, value: impl Into<Value>) {
        self.config[key] = value.into();
    }

    pub fn unset_config(&mut self, key: &str) {
        self.config.as_object_mut().unwrap().shift_remove(key);
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
    }

    pub fn unset_env(&mut self, name: &str) {
        self.env.remove(name);
    }

    /// Starts the binary through another command, such as one that lowers a limit and then `exec`s.
    pub fn set_launcher(&mut self, words: &[&str]) {
        self.launcher = words.iter().map(|&word| word.to_owned()).collect();
    }

    /// Reads back from this file, for tests that set `destination_path` themselves.
    pub fn set_file(&mut self, file: impl Into<PathBuf>) {
        self.database.file = file.into();
    }

    pub fn config(&self) -> &Value {
        &self.config
    }

    pub fn target(&self) -> Target {
        self.database.target
    }

    /// The binary's working directory, its `HOME`, and the stand-in's folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The file that holds the database `warehouse`.
    pub fn file(&self) -> &Path {
        &self.database.file
    }

    /// Runs `write` and asserts that it succeeds.
    #[track_caller]
    pub fn sync(&self, streams: &[Stream], messages: &[Message]) -> Run {
        let run = self.write(streams, messages);
        run.assert_success();
        run
    }

    /// Runs `write` to its end, whatever the outcome.
    #[track_caller]
    pub fn write(&self, streams: &[Stream], messages: &[Message]) -> Run {
        let mut running = self.start(streams);
        running.send(messages);
        running.finish()
    }

    /// Starts `write` and leaves its input open.
    pub fn start(&self, streams: &[Stream]) -> Running {
        self.save_inputs(streams);
        self.spawn(&["write", "--config", "config.json", "--catalog", "catalog.json"])
    }

    #[track_caller]
    pub fn check(&self) -> Run {
        self.save_inputs(&[]);
        self.spawn(&["check", "--config", "config.json"]).finish()
    }

    #[track_caller]
    pub fn discover(&self) -> Run {
        self.save_inputs(&[]);
        self.spawn(&["discover", "--config", "config.json"]).finish()
    }

    /// Runs `plan`, asserts that it succeeds and returns its text.
    #[track_caller]
    pub fn plan(&self, streams: &[Stream]) -> String {
        self.save_inputs(streams);
        let arguments = ["plan", "--config", "config.json", "--catalog", "catalog.json"];
        let output = self.spawn(&arguments).finish_plain();
        assert!(output.status.success() && output.stderr.is_empty(), "plan failed: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Saves `config.json` and `catalog.json` in the folder, for use with `spawn`.
    pub fn save_inputs(&self, streams: &[Stream]) {
        self.save("config.json", self.config.to_string());
        self.save("catalog.json", catalog(streams).to_string());
    }

    pub fn save(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder().join(name), contents).unwrap();
    }
}
