//! The only place that starts the binary, so that no test can reach MotherDuck by accident.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;

use super::{Destination, Running, Target};

const STAND_IN: &str = "MOTHERDUCK_STAND_IN";

/// All else is withheld: tokens above all, and whatever marks the platform or the image.
const INHERITED: [&str; 4] = ["PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LLVM_PROFILE_FILE"];

static BINARY: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("DESTINATION_BINARY") {
    Some(path) => fs::canonicalize(path).expect("DESTINATION_BINARY names a file"),
    None => env!("CARGO_BIN_EXE_destination-motherduck").into(),
});

/// `DESTINATION_BINARY` may have other features than this crate, so the file itself is asked.
static HAS_STAND_IN: LazyLock<bool> = LazyLock::new(|| {
    cfg!(feature = "test-hooks") && memchr::memmem::find(&fs::read(&*BINARY).unwrap(), STAND_IN.as_bytes()).is_some()
});

impl Destination {
    /// Starts the binary in the scratch folder, with any arguments.
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        let mut command = match self.launcher.split_first() {
            Some((launcher, words)) => {
                let mut command = Command::new(launcher);
                command.args(words).arg(&*BINARY);
                command
            }
            None => Command::new(&*BINARY),
        };
        command
            .args(arguments)
            .current_dir(self.folder())
            .env_clear()
            .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .env("HOME", self.folder())
            .envs(&self.env);
        if self.target() != Target::Live {
            assert!(
                !self.would_sign_in(arguments) || *HAS_STAND_IN,
                "this run would reach MotherDuck: it needs a binary with the test-hooks feature"
            );
            // Set last, and for local targets too, so that no test can take it away.
            command.env(STAND_IN, self.folder());
        }
        Running::start(command)
    }

    /// Errs towards yes: true unless the path is plainly local or there is no sign of a token.
    fn would_sign_in(&self, arguments: &[&str]) -> bool {
        let words = arguments.iter().flat_map(|argument| argument.splitn(2, '='));
        let Some(file) = words.skip_while(|&word| word != "--config").nth(1) else {
            return false;
        };
        let config = fs::read(self.folder().join(file)).unwrap_or_default();
        let config = String::from_utf8_lossy(&config).to_lowercase();
        let parsed: Value = serde_json::from_str(&config).unwrap_or_default();
        let path = parsed["destination_path"].as_str().unwrap_or_default().trim();
        let is_remote = path.is_empty() || path.starts_with("md:") || path.starts_with("motherduck:");
        let has_token = config.contains("token")
            || config.contains("motherduck_api_key")
            || self.env.keys().any(|name| name.to_lowercase().contains("token"));
        is_remote && has_token
    }
}
