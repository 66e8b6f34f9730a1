use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::clients::Clients;
use super::line::LineReader;
use super::order::Call;
use crate::failure::Failure;

/// The client and the time come first, so the rest of a longer line is passed over.
const MAX_LINE_BYTES: usize = 64 << 10;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One access log, read a line at a time.
pub struct Log {
    name: String,
    input: BufReader<Box<dyn Read>>,
    reader: LineReader,
    line: Vec<u8>,
    is_after_cr: bool,
    lines: u64,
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
            is_after_cr: false,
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

    /// Reads up to the next LF, CR or CRLF, and says whether there was a line.
    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        loop {
            let buffer = self.input.fill_buf()?;
            let start = usize::from(std::mem::take(&mut self.is_after_cr) && buffer.starts_with(b"\n"));
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|length| start + length);
            let text = &buffer[start..end.unwrap_or(buffer.len())];
            self.line.extend_from_slice(&text[..text.len().min(MAX_LINE_BYTES - self.line.len())]);
            self.is_after_cr = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.input.consume(used);
            self.bytes += used as u64;
            if end.is_some() || used == 0 {
                self.lines += 1;
                return Ok(end.is_some() || !self.line.is_empty());
            }
        }
    }
}

fn cannot_read(name: &str, cause: &io::Error) -> Failure {
    Failure::out_of_reach(format!("{name}: cannot read the log: {cause}"))
}
