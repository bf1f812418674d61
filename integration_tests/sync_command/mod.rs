//! The `sync` command, with a shell script as its source.

mod processes;
mod secrets;
mod source;
mod states;
mod streams;
