//! The source's configuration file: its secrets are kept out of the output, and its updates are saved.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::protocol::{output, read_json_file};

/// For sources whose spec does not mark their secrets, such as the generic low-code runner.
const SECRET_WORDS: [&str; 8] =
    ["token", "secret", "password", "passphrase", "apikey", "accesskey", "privatekey", "authorization"];

pub struct ConfigFile {
    /// With symbolic links resolved, so that an update replaces the file and not a link to it.
    pub path: PathBuf,
    contents: Value,
    /// The keys that the source's spec marks as secret.
    secret_keys: HashSet<String>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self> {
        let contents: Value = read_json_file("source-config", path, "the source's configuration")?;
        let path = fs::canonicalize(path).ok().filter(|path| path.is_file()).ok_or_else(|| {
            Error::config("--source-config must be a regular file, since the source reads it more than once.")
        })?;
        let file = Self { path, contents, secret_keys: HashSet::new() };
        file.hide_secrets(&file.contents, false);
        Ok(file)
    }

    pub fn hide_secrets_of(&mut self, spec: &Value) {
        collect_secret_keys(spec, &mut self.secret_keys);
        self.hide_secrets(&self.contents, false);
    }

    /// Saves the text as the source sent it, so that no number is rounded.
    pub fn update(&mut self, config: &RawValue) -> Result<()> {
        let Ok(contents) = serde_json::from_str::<Map<_, _>>(config.get()).map(Value::Object) else {
            return Err(Error::system("The source sent a new configuration that is no JSON object. It was not saved."));
        };
        self.hide_secrets(&contents, false);
        if contents != self.contents {
            replace_atomically(&self.path, config.get()).map_err(|error| {
                Error::config(format!(
                    "The source sent a new configuration, which could not be saved to {}: {error}. \
                     Make its folder writable. If the source has rotated a token, you may have to issue a new one.",
                    self.path.display()
                ))
            })?;
            self.contents = contents;
        }
        Ok(())
    }

    fn hide_secrets(&self, value: &Value, is_secret: bool) {
        match value {
            Value::Object(members) => members.iter().for_each(|(key, value)| {
                self.hide_secrets(value, is_secret || self.secret_keys.contains(key) || names_a_secret(key, value));
            }),
            Value::Array(items) => items.iter().for_each(|item| self.hide_secrets(item, is_secret)),
            // A key file may be quoted in part, or with its line breaks escaped.
            Value::String(text) => {
                let lines = text.lines().filter(|_| is_secret);
                lines.flat_map(|line| spellings(line.trim())).for_each(|spelling| output::hide(&spelling));
                if let Ok(embedded @ Value::Object(_)) = serde_json::from_str(text) {
                    self.hide_secrets(&embedded, false);
                }
            }
            Value::Number(number) if is_secret => output::hide(&number.to_string()),
            _ => {}
        }
    }
}

/// The text as it is, and as a source would quote it in JSON or in a URL.
fn spellings(text: &str) -> [String; 6] {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let quoted = Value::from(text).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let escape = |unit: u16| if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    let in_ascii_json = in_json.encode_utf16().map(escape).collect();
    let in_query = utf8_percent_encode(text, RESERVED).to_string();
    let (in_form, in_path) = (in_query.replace("%20", "+"), in_query.replace("%2F", "/"));
    [text.to_owned(), in_json.to_owned(), in_ascii_json, in_query, in_form, in_path]
}

/// An object under such a name, like a manifest's `page_token_option`, holds ordinary words too.
fn names_a_secret(key: &str, value: &Value) -> bool {
    let key = key.to_lowercase().replace(['_', '-'], "");
    !value.is_object() && SECRET_WORDS.iter().any(|word| key.contains(word))
}

fn collect_secret_keys(schema: &Value, keys: &mut HashSet<String>) {
    match schema {
        Value::Object(members) => {
            for (key, member) in members {
                if member["airbyte_secret"] == true || member["items"]["airbyte_secret"] == true {
                    keys.insert(key.clone());
                }
                collect_secret_keys(member, keys);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_secret_keys(item, keys)),
        _ => {}
    }
}

fn replace_atomically(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let old = fs::metadata(path)?;
    let mut new = NamedTempFile::new_in(folder)?;
    // Only root may give a file away, and a lost token would be worse than a new owner.
    let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    writeln!(new, "{text}")?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    File::open(folder)?.sync_all()
}
