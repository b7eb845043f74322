//! Lines of text. Each channel's `pattern` picks its number out with its first group.

use model::quoted;

use crate::{Decoded, Profile, framer::Front};

const MAX_LINE: usize = 1024;

pub fn front(bytes: &[u8]) -> Front {
    match memchr::memchr2(b'\r', b'\n', &bytes[..bytes.len().min(MAX_LINE)]) {
        Some(0) => Front::Padding,
        _ if !bytes[0].is_ascii_graphic() && !bytes[0].is_ascii_whitespace() => Front::Noise(1),
        Some(length) => Front::Frame(length),
        None if bytes.len() < MAX_LINE => Front::Incomplete,
        None => Front::Noise(MAX_LINE / 2),
    }
}

pub fn decode(profile: &Profile, line: &[u8], out: &mut Decoded) {
    let (line, before) = (String::from_utf8_lossy(line), out.samples.len());
    // With no checksum, noise within a line may have eaten a digit.
    if line.contains(|c: char| c.is_control() && c != '\t') {
        return out.problems.push(format!("skipped a line with noise in it: {}", quoted(&line)));
    }
    for channel in &profile.channels {
        let found = channel.pattern.as_ref().and_then(|pattern| pattern.0.captures(&line)?.get(1));
        out.samples.extend(
            found.map(|number| {
                channel.sample(number.as_str().trim().replace(',', ".").parse().ok())
            }),
        );
    }
    if out.samples.len() == before {
        out.problems.push(format!("no channel's pattern matches the line {}", quoted(&line)));
    }
}

/// In the layout of the built-in `text` profile.
pub fn encode(profile: &Profile, values: &[f64]) -> Vec<u8> {
    let pairs = profile.channels.iter().zip(values);
    let pairs =
        pairs.map(|(channel, value)| format!("{}={value}", channel.quantity.name().to_uppercase()));
    (Vec::from_iter(pairs).join(" ") + "\r\n").into_bytes()
}
