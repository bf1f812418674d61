//! A source whose answers each test writes into the destination's folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const SCRIPT: &str = r#"#!/bin/sh
verb=$1
echo "$*" >>arguments
rm -f given-*
while [ $# -gt 0 ]; do
  case $1 in --catalog | --state) cp "$2" "given-${1#--}" ;; esac
  shift
done
cat "$verb.jsonl"
[ ! -f "after-$verb.sh" ] || . "./after-$verb.sh"
"#;

pub struct Source<'a>(&'a Destination);

pub struct Outcome {
    pub code: Option<i32>,
    /// Stdout, then stderr.
    pub text: String,
}

/// A stream that is incremental and has no key.
pub fn events(name: &str) -> Stream {
    Stream::new(name).field("id", "integer").set("/stream/source_defined_cursor", true)
}

pub fn keyed(name: &str) -> Stream {
    events(name).set("/stream/source_defined_primary_key", json!([["id"]]))
}

pub fn snapshot(name: &str) -> Stream {
    keyed(name).set("/stream/supported_sync_modes", json!(["full_refresh"]))
}

pub fn row(stream: &str, id: u64) -> Message {
    record(stream, json!({"id": id}))
}

impl<'a> Source<'a> {
    pub fn new(destination: &'a Destination, streams: &[Stream]) -> Self {
        let source = Self(destination);
        destination.save("source-shop", SCRIPT);
        fs::set_permissions(destination.folder().join("source-shop"), fs::Permissions::from_mode(0o755)).unwrap();
        destination.save("source.json", "{}");
        source.answer("spec", &[]);
        source.offer(streams);
        source
    }

    pub fn offer(&self, streams: &[Stream]) {
        let streams: Vec<_> = streams.iter().map(|stream| &stream.0["stream"]).collect();
        self.answer("discover", &[Message::Json(json!({"type": "CATALOG", "catalog": {"streams": streams}}))]);
    }

    pub fn answer(&self, command: &str, messages: &[Message]) {
        let mut lines = Vec::new();
        messages.iter().for_each(|message| message.write_to(&mut lines));
        self.0.save(&format!("{command}.jsonl"), lines);
    }

    /// Starts a sync whose source prints `messages`, and then runs the shell commands `then`.
    pub fn start(&self, options: &[&str], messages: &[Message], then: &str) -> Running {
        self.answer("read", messages);
        self.0.save("after-read.sh", then);
        self.0.save("config.json", self.0.config().to_string());
        let files = ["sync", "--source=./source-shop", "--source-config=source.json", "--config=config.json"];
        self.0.spawn(&[&files, options].concat())
    }

    pub fn run(&self, options: &[&str], messages: &[Message], then: &str) -> Outcome {
        Outcome::of(self.start(options, messages, then))
    }

    /// Asserts that the sync succeeds, and returns its output.
    #[track_caller]
    pub fn sync(&self, options: &[&str], messages: &[Message]) -> String {
        let outcome = self.run(options, messages, "");
        assert_eq!(outcome.code, Some(0), "{}", outcome.text);
        outcome.text
    }

    /// A file in the folder, or nothing if it is missing.
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.0.folder().join(name)).unwrap_or_default()
    }

    /// The `catalog` or `state` that the last `read` was given, or null.
    pub fn given(&self, what: &str) -> Value {
        serde_json::from_str(&self.file(&format!("given-{what}"))).unwrap_or_default()
    }

    /// The `STREAM` states that the last `read` was given, as `stream=checkpoint`.
    pub fn given_checkpoints(&self) -> Vec<String> {
        let describe = |state: &Value| {
            let (name, state) = (&state["stream"]["stream_descriptor"]["name"], &state["stream"]["stream_state"]);
            format!("{}={}", name.as_str().unwrap(), state["checkpoint"])
        };
        self.given("state").as_array().into_iter().flatten().map(describe).collect()
    }
}

impl Outcome {
    pub fn of(running: Running) -> Self {
        let output = running.finish_plain();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!text.contains(r#"{"type""#), "the output is not for people:\n{text}");
        Self { code: output.status.code(), text }
    }

    #[track_caller]
    pub fn assert_failure(&self, phrases: &[&str]) {
        assert_eq!(self.code, Some(1), "{}", self.text);
        let (_, error) = self.text.split_once("Error: ").expect("an error is shown");
        for phrase in phrases {
            assert!(error.contains(phrase), "no {phrase:?} in the error of:\n{}", self.text);
        }
    }
}
