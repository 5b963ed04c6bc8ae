//! From a file's bytes to UTF-8, whatever the file was saved as.
//!
//! A byte order mark or the user names the encoding, and UTF-16 shows in its zero bytes. Otherwise
//! the first character outside ASCII decides between UTF-8 and Windows-1252, which agree until
//! then. The rest of the file must bear that out, so one pass is enough and no guess goes
//! unchecked.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::findings::Finding;
use super::footer;
use super::options::Options;
use super::part::{Part, unreadable};
use crate::error::{Error, Message, OptionName, Result, message};

const BLOCK_BYTES: usize = 64 << 10;
/// How much of a file's start may show it to be UTF-16.
const HEAD_BYTES: u64 = 256;
/// How much text may be held back because it could be the footer.
const MOST_FOOTER_BYTES: usize = 16 << 20;
const MOST_LINE_BYTES: u64 = 64 << 20;
const LONGEST_CHARACTER: usize = 4;
/// DOS programs end a file with it.
const CTRL_Z: u8 = 0x1a;

/// The text of one file as valid UTF-8. Bytes that are not text fail the read that reaches them.
pub(super) struct Text {
    name: String,
    input: Box<dyn Read + Send>,
    block: Vec<u8>,
    /// Read, but not yet decoded.
    raw: Vec<u8>,
    state: State,
    decoded: Vec<u8>,
    /// What lies between these in `decoded` is ready to be read.
    start: usize,
    end: usize,
    /// Where in `decoded` the record that is being read began, if it may be needed again.
    mark: Option<usize>,
    /// How many lines at the end are never read.
    footer_lines: usize,
    finished: bool,
    /// Why the text cannot be read beyond `end`.
    fault: Option<Message>,
    findings: Vec<Finding>,
}

enum State {
    /// Only ASCII so far.
    Undecided,
    /// Windows-1252, as long as nothing speaks against it.
    Western,
    Known(Decoder),
}

pub(super) fn open(part: &Part, options: &Options) -> Result<Text> {
    Text::new(part.bytes()?, &part.name, options)
}

impl Text {
    pub fn new(mut input: Box<dyn Read + Send>, name: &str, options: &Options) -> Result<Self> {
        let stated = options.encoding.as_deref().map(named).transpose()?;
        let mut raw = Vec::new();
        input
            .by_ref()
            .take(HEAD_BYTES)
            .read_to_end(&mut raw)
            .map_err(|cause| unreadable(name, cause))?;
        if let [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] = raw[..] {
            return Err(Error::input(format!("{name} is UTF-32; save it as UTF-8")).in_file(name));
        }
        let mut marked = None;
        if let Some((encoding, length)) = Encoding::for_bom(&raw) {
            raw.drain(..length);
            marked = Some(encoding);
        }
        let encoding = marked.or(stated).or_else(|| unmarked_utf16(&raw));
        let mut findings = Vec::new();
        if let Some(found) = encoding
            && found != stated.unwrap_or(UTF_8)
        {
            findings.push(Finding::about(
                name,
                &format!("is read as {}", found.name()),
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            input,
            block: vec![0; BLOCK_BYTES],
            raw,
            state: encoding.map_or(State::Undecided, known),
            decoded: Vec::new(),
            start: 0,
            end: 0,
            mark: None,
            footer_lines: options.skip_footer,
            finished: false,
            fault: None,
            findings,
        })
    }

    /// The findings so far. They are complete once the text has been read to its end.
    pub fn findings(&self) -> Vec<Finding> {
        self.findings.clone()
    }

    /// The next `length` bytes, which stay unread. Fewer only if the text ends or breaks before.
    pub fn ahead(&mut self, length: usize) -> &[u8] {
        while self.end - self.start < length && !self.finished {
            self.refill();
        }
        &self.decoded[self.start..self.end.min(self.start + length)]
    }

    /// Keeps the text from here on, until the next call.
    pub fn mark(&mut self) {
        self.mark = Some(self.start);
    }

    /// What has been read since the mark.
    pub fn marked(&self) -> &[u8] {
        &self.decoded[self.mark.unwrap_or(self.start)..self.start]
    }

    /// Goes back to the mark.
    pub fn rewind(&mut self) {
        self.start = self.mark.unwrap_or(self.start);
    }

    /// Reads on past the next `newline`.
    pub fn pass_line(&mut self, newline: u8) -> Result<()> {
        let passed = self.by_ref().take(MOST_LINE_BYTES).skip_until(newline);
        if passed.map_err(|cause| unreadable(&self.name, cause))? as u64 == MOST_LINE_BYTES {
            let limit = MOST_LINE_BYTES >> 20;
            let message = format!(
                "{} has a line of over {limit} MiB, too long to set aside",
                self.name
            );
            return Err(Error::input(message).in_file(&self.name));
        }
        Ok(())
    }

    /// Decodes one more block. A fault is kept until the text before it has been read.
    fn refill(&mut self) {
        let done = self.mark.unwrap_or(self.start);
        self.decoded.drain(..done);
        self.start -= done;
        self.mark = self.mark.map(|_| 0);
        // The outcome says whether the input has ended.
        let outcome = match self.input.read(&mut self.block) {
            Ok(length) => {
                self.raw.extend_from_slice(&self.block[..length]);
                let last = length == 0;
                self.decode(last).map(|()| last)
            }
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => Ok(false),
            Err(cause) => Err(cause.to_string().into()),
        };
        self.finished = outcome != Ok(false);
        self.fault = outcome.err();
        // A Ctrl-Z is held back until more text follows it.
        let marked = self.fault.is_none() && self.decoded.last() == Some(&CTRL_Z);
        self.end = self.decoded.len() - usize::from(marked);
        if marked && self.finished {
            self.findings
                .push(Finding::at(&self.name, "the Ctrl-Z at the end is ignored"));
        }
        if self.footer_lines > 0 {
            self.hold_back_footer();
        }
    }

    fn hold_back_footer(&mut self) {
        self.end = footer::length_without(&self.decoded, self.footer_lines);
        if self.decoded.len() - self.end > MOST_FOOTER_BYTES {
            let limit = MOST_FOOTER_BYTES >> 20;
            self.finished = true;
            self.fault = Some(message!(
                "the lines that {} may have to skip are longer than the limit of {limit} MiB",
                OptionName::SkipFooter
            ));
        }
    }

    /// Moves from `raw` to `decoded` all that can be judged yet.
    fn decode(&mut self, last: bool) -> Result<(), Message> {
        loop {
            match &mut self.state {
                State::Undecided => {
                    let ascii = Encoding::ascii_valid_up_to(&self.raw);
                    self.decoded.extend_from_slice(&self.raw[..ascii]);
                    self.raw.drain(..ascii);
                    if self.raw.is_empty() || !last && self.raw.len() < LONGEST_CHARACTER {
                        return Ok(());
                    }
                    // Half a character at the very end counts as UTF-8, which then reports it.
                    let cut = str::from_utf8(&self.raw).is_err_and(|error| {
                        error.valid_up_to() == 0 && error.error_len().is_none()
                    });
                    self.state = if cut || first_character(&self.raw).is_some() {
                        known(UTF_8)
                    } else {
                        self.findings.push(Finding::about(
                            &self.name,
                            "is not UTF-8, and is read as Windows-1252; --encoding names \
                             another encoding",
                        ));
                        State::Western
                    };
                }
                State::Western => {
                    // The last bytes may start a UTF-8 character that the next block completes.
                    let held_back = if last { 0 } else { LONGEST_CHARACTER - 1 };
                    let judged = self.raw.len().saturating_sub(held_back);
                    let doubt =
                        (0..judged).find_map(|at| Some((at, not_western(&self.raw[at..])?)));
                    let sound = doubt.as_ref().map_or(judged, |(at, _)| *at);
                    let (text, _) = WINDOWS_1252.decode_without_bom_handling(&self.raw[..sound]);
                    self.decoded.extend_from_slice(text.as_bytes());
                    self.raw.drain(..sound);
                    return doubt.map_or(Ok(()), |(_, why)| Err(why));
                }
                State::Known(decoder) => {
                    let held = self.decoded.len();
                    let room = decoder.max_utf8_buffer_length_without_replacement(self.raw.len());
                    self.decoded
                        .resize(held + room.expect("a block is small"), 0);
                    let (result, _, written) = decoder.decode_to_utf8_without_replacement(
                        &self.raw,
                        &mut self.decoded[held..],
                        last,
                    );
                    self.decoded.truncate(held + written);
                    self.raw.clear();
                    if result == DecoderResult::InputEmpty {
                        return Ok(());
                    }
                    let encoding = decoder.encoding().name();
                    return Err(message!(
                        "the text is not {encoding} here: the file is cut off, mixes encodings, \
                         or has another, which {} can name (such as windows-1252)",
                        OptionName::Encoding
                    ));
                }
            }
        }
    }

    #[cold]
    fn replenish(&mut self) -> io::Result<()> {
        self.ahead(1);
        if let Some(fault) = &self.fault
            && self.start == self.end
        {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                Error::input(fault),
            ));
        }
        Ok(())
    }
}

impl BufRead for Text {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.end {
            self.replenish()?;
        }
        Ok(&self.decoded[self.start..self.end])
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.start += length;
    }
}

impl Read for Text {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

fn known(encoding: &'static Encoding) -> State {
    State::Known(encoding.new_decoder_without_bom_handling())
}

/// Takes the labels of the web's Encoding Standard, and Python's ways to write them.
fn named(label: &str) -> Result<&'static Encoding> {
    let plain = label.to_ascii_lowercase().replace('_', "-");
    let plain = plain.trim_end_matches("-sig");
    let joined = plain.replace('-', "");
    let spellings = [label, plain, &joined, &joined.replace("utf", "utf-")];
    for spelling in spellings {
        if let Some(encoding) = Encoding::for_label_no_replacement(spelling.as_bytes()) {
            return Ok(encoding);
        }
    }
    Err(Error::invalid_options(message!(
        "{} {label:?} is not a known encoding; try utf-8, utf-16le, windows-1252 or shift_jis",
        OptionName::Encoding
    )))
}

/// Text has no NULs, but in UTF-16 each ASCII character has a zero byte, always on the same side.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |side: usize| head.chunks_exact(2).filter(|unit| unit[side] == 0).count();
    // A few stray NULs must not pass for it, so the first line has to end in UTF-16 too.
    let line_end = head.chunks_exact(2).find(|unit| unit.contains(&b'\n'));
    let shows = |side: usize| {
        zeros(side) >= (head.len() / 6).max(2)
            && zeros(side) > 4 * zeros(1 - side)
            && line_end.is_none_or(|unit| unit[side] == 0)
    };
    if shows(0) {
        Some(UTF_16BE)
    } else if shows(1) {
        Some(UTF_16LE)
    } else {
        None
    }
}

fn first_character(bytes: &[u8]) -> Option<char> {
    bytes[..bytes.len().min(LONGEST_CHARACTER)]
        .utf8_chunks()
        .next()?
        .valid()
        .chars()
        .next()
}

/// Why the first of these bytes is not Windows-1252, if it is not.
fn not_western(bytes: &[u8]) -> Option<Message> {
    match bytes {
        [0..=0x7f, ..] => None,
        [byte @ (0x81 | 0x8d | 0x8f | 0x90 | 0x9d), ..] => Some(message!(
            "the byte {byte:#x} is neither UTF-8 nor Windows-1252; name the file's encoding \
             with {}",
            OptionName::Encoding
        )),
        // Western text that is UTF-8 by chance: É or ß before a closing quote, and é or à before "
        // »".
        [0xc9 | 0xdf, ..] | [0xe0 | 0xe9, 0xa0, 0xbb, ..] => None,
        _ => first_character(bytes).map(|character| {
            message!(
                "{character:?} is UTF-8, but earlier text is not; save the file in one encoding, \
                 or name it with {}",
                OptionName::Encoding
            )
        }),
    }
}
