use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::clients::Clients;
use super::line::LineReader;
use super::order::Call;
use crate::failure::Failure;

/// The client and the time come first, so the rest of a longer line is passed over.
const MAX_LINE_BYTES: u64 = 64 << 10;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One access log, read a line at a time.
pub struct Log {
    name: String,
    input: BufReader<Box<dyn Read>>,
    reader: LineReader,
    line: Vec<u8>,
    pub lines: u64,
    pub bytes: u64,
    /// `None` for a pipe.
    pub size: Option<u64>,
    pub unreadable: u64,
    /// The place and the cause.
    pub first_unreadable: Option<String>,
}

impl Log {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let (name, input, size): (_, Box<dyn Read>, _) = if path == Path::new("-") {
            ("standard input".to_owned(), Box::new(io::stdin()), None)
        } else {
            let name = path.to_string_lossy().replace(char::is_control, "\u{fffd}");
            let file = File::open(path).map_err(|cause| cannot_read(&name, &cause))?;
            let size = file.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
            (name, Box::new(file), size)
        };
        Ok(Self {
            name,
            input: BufReader::with_capacity(256 << 10, input),
            reader: LineReader::new(),
            line: Vec::new(),
            lines: 0,
            bytes: 0,
            size,
            unreadable: 0,
            first_unreadable: None,
        })
    }

    pub fn next_call(&mut self, clients: &mut Clients) -> Result<Option<Call>, Failure> {
        while self.next_line().map_err(|cause| cannot_read(&self.name, &cause))? {
            let line = self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line).trim_ascii();
            match self.reader.read(line) {
                Ok((client, at_us)) => return Ok(Some(Call { at_us, client: clients.number(client) })),
                Err(_) if line.is_empty() => {}
                Err(cause) => {
                    self.unreadable += 1;
                    self.first_unreadable
                        .get_or_insert_with(|| format!("{}:{}: {cause}", self.name, self.lines));
                }
            }
        }
        Ok(None)
    }

    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        let mut length = (&mut self.input).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        if length > 0 && !self.line.ends_with(b"\n") {
            length += self.input.skip_until(b'\n')?;
        }
        self.bytes += length as u64;
        self.lines += u64::from(length > 0);
        Ok(length > 0)
    }
}

fn cannot_read(name: &str, cause: &io::Error) -> Failure {
    Failure::out_of_reach(format!("{name}: cannot read the log: {cause}"))
}
