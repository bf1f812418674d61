//! `write`: loads the messages on stdin, and echoes their states on stdout.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};

use super::SyncFiles;
use crate::error::{Error, Result};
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
    sync::run(&config, &streams, &mut StandardStreams, &Progress::start("preparing tables"))
}

struct StandardStreams;

impl Caller for StandardStreams {
    fn open_input(&mut self) -> Result<OwnedFd> {
        io::stdin().as_fd().try_clone_to_owned().map_err(Error::bug)
    }

    fn acknowledge(&mut self, state: &str) {
        output::line(state);
    }
}
