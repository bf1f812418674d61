//! Keeps the text of waiting states in bounded memory. Some sources send thousands of large ones.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::error::{Error, Result};

const MOST_BYTES_IN_MEMORY: usize = 16 << 20;

pub struct Spool {
    folder: PathBuf,
    bytes_in_memory: usize,
    /// An unnamed file, which exists while it holds any text.
    file: Option<File>,
    file_length: u64,
    texts_in_file: usize,
}

pub enum Spooled {
    InMemory(String),
    InFile { offset: u64, length: usize },
}

impl Spool {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, bytes_in_memory: 0, file: None, file_length: 0, texts_in_file: 0 }
    }

    pub fn put(&mut self, text: String) -> Result<Spooled> {
        if self.bytes_in_memory + text.len() <= MOST_BYTES_IN_MEMORY {
            self.bytes_in_memory += text.len();
            return Ok(Spooled::InMemory(text));
        }
        let (offset, length) = (self.file_length, text.len());
        self.with_file(|file| file.write_all_at(text.as_bytes(), offset))?;
        self.file_length += length as u64;
        self.texts_in_file += 1;
        Ok(Spooled::InFile { offset, length })
    }

    pub fn take(&mut self, spooled: Spooled) -> Result<String> {
        match spooled {
            Spooled::InMemory(text) => {
                self.bytes_in_memory -= text.len();
                Ok(text)
            }
            Spooled::InFile { offset, length } => {
                let mut bytes = vec![0; length];
                self.with_file(|file| file.read_exact_at(&mut bytes, offset))?;
                self.texts_in_file -= 1;
                if self.texts_in_file == 0 {
                    (self.file, self.file_length) = (None, 0);
                }
                String::from_utf8(bytes).map_err(Error::bug)
            }
        }
    }

    fn with_file(&mut self, access: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let file = self.file.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok);
        file.and_then(|file| access(self.file.insert(file))).map_err(|error| {
            Error::config(format!(
                "Cannot keep waiting states in {}: {error}. Set temp_directory to a writable folder with free space.",
                self.folder.display()
            ))
        })
    }
}
