//! The words that start a source, and the name that they give it.

use std::path::Path;
use std::process::Command;

use crate::error::{Error, Result};

const SCRIPT_EXTENSIONS: [&str; 4] = ["py", "sh", "js", "jar"];

pub struct CommandLine {
    pub program: String,
    /// These go before the Airbyte command, as an interpreter needs its script.
    leading: Vec<String>,
    /// These go after it, as the low-code runner needs its manifest.
    trailing: Vec<String>,
}

impl CommandLine {
    /// Splits `text` as a shell would, but expands nothing.
    pub fn parse(text: &str, trailing: Vec<String>) -> Result<Self> {
        let words = if Path::new(text).is_file() { Some(vec![text.to_owned()]) } else { shlex::split(text) };
        let mut words = words.unwrap_or_default().into_iter();
        let program = words.next().ok_or_else(|| {
            Error::config("--source is empty or has an unclosed quote. Give an executable, such as source-faker.")
        })?;
        Ok(Self { program, leading: words.collect(), trailing })
    }

    pub fn command(&self, airbyte_command: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.leading).arg(airbyte_command).args(&self.trailing);
        command.env_remove("MOTHERDUCK_TOKEN").env_remove("motherduck_token");
        command
    }

    /// `faker` for `venv/bin/source-faker`, and `crm` for `python crm.py`.
    pub fn source_name(&self) -> String {
        let stem = |word: &str| Path::new(word).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let stem = |word: &String| stem(word).replace(|character: char| !character.is_alphanumeric(), "_");
        let is_script = |word: &&String| word.rsplit_once('.').is_some_and(|(_, end)| SCRIPT_EXTENSIONS.contains(&end));
        let words = || std::iter::once(&self.program).chain(&self.leading);
        words()
            .find_map(|word| Some(stem(word).trim_start_matches("airbyte_").strip_prefix("source_")?.to_owned()))
            .unwrap_or_else(|| stem(words().find(is_script).unwrap_or(&self.program)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_is_named_after_its_executable_or_script() {
        for (text, name) in [
            ("source-faker", "faker"),
            ("'my venv/bin/source-google-sheets'", "google_sheets"),
            ("uvx --from airbyte-source-faker source-faker", "faker"),
            ("python3 -u connectors/source_crm.py", "crm"),
            ("python3 -u CRM.py", "crm"),
            ("./billing --region eu", "billing"),
        ] {
            assert_eq!(CommandLine::parse(text, Vec::new()).unwrap().source_name(), name, "{text}");
        }
    }
}
