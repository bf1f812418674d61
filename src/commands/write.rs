//! `write`: loads the messages on stdin, and echoes their states on stdout.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use super::SyncFiles;
use crate::error::{Error, Result};
use crate::protocol::lines::BlockReader;
use crate::protocol::output;
use crate::sync::progress::Progress;
use crate::sync::{self, Caller};
use crate::{config, shutdown, target};

pub fn run(files: &SyncFiles) -> Result<()> {
    shutdown::listen()?;
    config::check_data_channel()?;
    let (config, streams) = files.read()?;
    config.address.check_lasting()?;
    target::prepare_process(&config)?;
    output::info(format!("Writing to {}.", config.address));
    if io::stdin().is_terminal() {
        output::warn(
            "Standard input is a terminal. Pipe a source's output into this command, or press Ctrl-C to stop.",
        );
    }
    let stdin = BlockReader::new(io::stdin().as_fd().try_clone_to_owned().map_err(Error::bug)?);
    sync::run(&config, &streams, &mut StandardStreams { stdin: Some(stdin) }, &Progress::start("preparing tables"))
}

struct StandardStreams {
    /// Until the sync opens it.
    stdin: Option<BlockReader>,
}

impl Caller for StandardStreams {
    fn read_ahead(&mut self) -> Result<bool> {
        output::check_open().and_then(|()| shutdown::check())?;
        self.stdin.as_mut().map_or(Ok(false), BlockReader::read_ahead)
    }

    fn open_input(&mut self) -> Result<BlockReader> {
        self.stdin.take().ok_or_else(|| Error::bug("standard input was opened twice"))
    }

    fn acknowledge(&mut self, state: &str) {
        output::line(state);
    }
}
