//! Modbus RTU framing: the message, then its CRC with the low byte first. USB adapters blur the
//! silences between frames, so frames are found by their shape and their CRC.

use super::{Reply, Request};

const CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_MODBUS);
const REQUEST_BYTES: usize = 8;

fn framed(mut message: Vec<u8>) -> Vec<u8> {
    message.extend(CRC.checksum(&message).to_le_bytes());
    message
}

/// A message followed by its own CRC has a CRC of zero.
fn is_intact(frame: &[u8]) -> bool {
    CRC.checksum(frame) == 0
}

pub fn request(request: &Request) -> Vec<u8> {
    framed(request.to_bytes())
}

pub fn reply(request: &Request, reply: &Reply) -> Vec<u8> {
    framed(request.reply_to_bytes(reply))
}

/// The first reply in `bytes` that fits the request, and the bytes that came before it.
pub fn find_reply<'a>(request: &Request, bytes: &'a [u8]) -> Option<(Reply, &'a [u8])> {
    // Some adapters echo what was sent, and an echo can have the shape of a reply.
    let bytes = bytes.strip_prefix(&self::request(request)[..]).unwrap_or(bytes);
    (0..bytes.len()).find_map(|start| {
        let (reply, length) = request.reply_from_bytes(&bytes[start..])?;
        is_intact(bytes.get(start..start + length + 2)?).then_some((reply, &bytes[..start]))
    })
}

/// For a simulated device: takes the first read request, and all before it, out of `bytes`.
pub fn take_request(bytes: &mut Vec<u8>) -> Option<Request> {
    let found = bytes.windows(REQUEST_BYTES).enumerate().find_map(|(start, frame)| {
        Some((start, Request::from_bytes(&frame[..6]).filter(|_| is_intact(frame))?))
    });
    let used =
        found.map_or(bytes.len().saturating_sub(REQUEST_BYTES), |(start, _)| start + REQUEST_BYTES);
    bytes.drain(..used);
    found.map(|(_, request)| request)
}
