//! The syntax of one line.

use std::borrow::Cow;

use model::{Invalid, decimal::POWERS, quoted};

/// Up to this many digits, dividing by a power of ten gives the correctly rounded float.
const EXACT_DIGITS: usize = 15;

pub enum Value {
    Number(f64),
    /// A string or a boolean.
    Other,
}

pub struct Scanner<'a> {
    input: &'a [u8],
    at: usize,
    quoted_newlines: u32,
}

#[cold]
fn invalid(cause: &str, text: &[u8]) -> Invalid {
    Invalid(format!("{cause}: {}", quoted(&String::from_utf8_lossy(&text[..text.len().min(256)]))))
}

/// A name without its backslashes. One that escapes nothing stands for itself.
#[inline]
pub fn unescape(name: &[u8]) -> Result<Cow<'_, str>, Invalid> {
    let text = str::from_utf8(name).map_err(|_| invalid("a name is not UTF-8", name))?;
    if !name.contains(&b'\\') {
        return Ok(text.into());
    }
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(char) = chars.next() {
        let escaped = chars.next_if(|next| char == '\\' && [',', '=', ' ', '\\'].contains(next));
        plain.push(escaped.unwrap_or(char));
    }
    Ok(plain.into())
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, at: 0, quoted_newlines: 0 }
    }

    /// A bad line's length, and the newlines within its strings: what is in a string is no line.
    pub fn measure_bad_line(input: &'a [u8], limit: usize) -> (usize, u32) {
        let mut line = Self::new(&input[..input.len().min(limit)]);
        while line.peek() != b'\n' {
            let mut string = Self { at: line.at, ..line };
            match string.take_all(b"=\"") && string.close_string() {
                true => line = string,
                false => line.at += 1,
            }
        }
        (
            memchr::memchr(b'\n', &input[line.at..]).map_or(input.len(), |end| line.at + end),
            line.quoted_newlines,
        )
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// Of what has been read, without the line ending.
    #[inline]
    pub fn line_length(&self) -> usize {
        match self.input[..self.at] {
            [.., b'\r', b'\n'] => self.at - 2,
            [.., b'\n'] => self.at - 1,
            _ => self.at,
        }
    }

    pub fn quoted_newlines(&self) -> u32 {
        self.quoted_newlines
    }

    /// The end of the input reads as the end of a line.
    #[inline]
    fn peek(&self) -> u8 {
        self.input.get(self.at).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub fn take(&mut self, byte: u8) -> bool {
        let found = self.input.get(self.at) == Some(&byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub fn take_all(&mut self, bytes: &[u8]) -> bool {
        let found = self.input[self.at..].starts_with(bytes);
        if found {
            self.at += bytes.len();
        }
        found
    }

    #[inline]
    fn skip_spaces(&mut self) {
        while matches!(self.peek(), b' ' | b'\t' | b'\r') {
            self.at += 1;
        }
    }

    /// Reads the line if it is empty or a comment.
    #[inline]
    pub fn skip_blank_line(&mut self) -> bool {
        self.skip_spaces();
        if !matches!(self.peek(), b'\n' | b'#') {
            return false;
        }
        let rest = &self.input[self.at..];
        self.at += memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
        true
    }

    /// Reads up to a comma, a space, the line's end or, for a key, `=`, unless it is escaped.
    #[inline]
    fn name(&mut self, is_key: bool) -> &'a [u8] {
        let start = self.at;
        loop {
            match self.peek() {
                b',' | b' ' | b'\n' => break,
                b'=' if is_key => break,
                b'\\' if self.input.get(self.at + 1).is_some_and(|&next| next != b'\n') => {
                    self.at += 2
                }
                _ => self.at += 1,
            }
        }
        &self.input[start..self.at]
    }

    /// Reads the measurement and the tags, and returns the `station` tag's value as written.
    #[inline]
    pub fn tags(&mut self) -> Result<Option<&'a [u8]>, Invalid> {
        if self.name(false).is_empty() {
            return Err(Invalid("the line has no measurement name before its tags".into()));
        }
        let mut station = None;
        while self.take(b',') {
            let key = self.name(true);
            let value = if self.take(b'=') { self.name(false) } else { &[] };
            if key.is_empty() || value.is_empty() {
                return Err(invalid("a tag is not written as name=value", key));
            }
            if key == b"station" && station.replace(value).is_some() {
                return Err(Invalid("the `station` tag appears twice".into()));
            }
        }
        self.skip_spaces();
        if self.peek() == b'\n' {
            return Err(invalid("the line has no fields", self.input[..self.at].trim_ascii()));
        }
        Ok(station)
    }

    /// Reads a field's name, and returns it with its `=`.
    pub fn field_key(&mut self) -> Result<&'a [u8], Invalid> {
        let (start, key) = (self.at, self.name(true));
        if key.is_empty() || !self.take(b'=') {
            let cause = "a field is not written as name=value (escape spaces and commas in names \
                         with a backslash, and write decimals with a point)";
            return Err(invalid(cause, key));
        }
        Ok(&self.input[start..self.at])
    }

    #[inline]
    fn at_value_end(&self) -> bool {
        matches!(self.peek(), b',' | b' ' | b'\n' | b'\r' | b'\t')
    }

    /// Reads digits onto the end of `number`, and counts them. Too many make it wrap.
    #[inline]
    fn digits(&mut self, number: &mut u64) -> usize {
        let start = self.at;
        while let digit @ 0..=9 = self.peek().wrapping_sub(b'0') {
            *number = number.wrapping_mul(10).wrapping_add(digit.into());
            self.at += 1;
        }
        self.at - start
    }

    #[inline]
    pub fn value(&mut self, key: &[u8]) -> Result<Value, Invalid> {
        let (start, negative, mut number) = (self.at, self.take(b'-'), 0);
        let whole = self.digits(&mut number);
        let places = if self.take(b'.') { self.digits(&mut number) } else { 0 };
        if (1..=EXACT_DIGITS).contains(&(whole + places)) && self.at_value_end() {
            let size = number as i64 as f64 / POWERS[places];
            return Ok(Value::Number(if negative { -size } else { size }));
        }
        self.at = start;
        self.unusual_value(key)
    }

    fn unusual_value(&mut self, key: &[u8]) -> Result<Value, Invalid> {
        let field = || quoted(&String::from_utf8_lossy(&key[..key.len() - 1]));
        if self.take(b'"') {
            return match self.close_string() {
                true => Ok(Value::Other),
                false => Err(Invalid(format!("the string in field {} is not closed", field()))),
            };
        }
        let start = self.at;
        while !self.at_value_end() {
            self.at += 1;
        }
        let token = &self.input[start..self.at];
        let text = str::from_utf8(token).unwrap_or_default();
        let number = match (text.strip_suffix('i'), text.strip_suffix('u')) {
            (Some(integer), _) => integer.parse::<i64>().ok().map(|integer| integer as f64),
            (_, Some(unsigned)) => unsigned.parse::<u64>().ok().map(|unsigned| unsigned as f64),
            _ => text.parse::<f64>().ok(),
        };
        match (number, text) {
            (Some(number), _) if number.is_finite() => Ok(Value::Number(number)),
            (Some(_), _) => Err(invalid(&format!("field {} is NaN or infinite", field()), token)),
            (_, "t" | "T" | "true" | "True" | "TRUE") => Ok(Value::Other),
            (_, "f" | "F" | "false" | "False" | "FALSE") => Ok(Value::Other),
            _ => Err(invalid(&format!("field {} is not a number", field()), token)),
        }
    }

    /// A string may hold newlines, which clients do not escape.
    fn close_string(&mut self) -> bool {
        while let Some(&byte) = self.input.get(self.at) {
            self.at += 1;
            match byte {
                b'"' => return self.at_value_end(),
                b'\n' => self.quoted_newlines += 1,
                b'\\' => _ = self.take(b'"') || self.take(b'\\'),
                _ => {}
            }
        }
        false
    }

    /// Reads the rest of the line.
    #[inline]
    pub fn time(&mut self) -> Result<Option<i64>, Invalid> {
        self.skip_spaces();
        let (start, negative, mut number) = (self.at, self.take(b'-'), 0);
        let digits = self.digits(&mut number);
        self.skip_spaces();
        let time = i64::try_from(number).ok().filter(|_| (1..=19).contains(&digits));
        if self.peek() != b'\n' || (self.at > start && time.is_none()) {
            let rest = self.input[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
            return Err(invalid("the time is not a whole number", rest));
        }
        self.take(b'\n');
        Ok(time.map(|time| if negative { -time } else { time }))
    }
}
