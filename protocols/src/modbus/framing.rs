//! How Modbus messages travel. USB adapters and serial servers blur the silences between frames,
//! so frames are found by their shape, and by their CRC or transaction number.

use serde::Deserialize;

use super::{CRC, Reply, Request};

const REQUEST_BYTES: usize = 6;
const TCP_HEADER: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Framing {
    /// The message, then its CRC with the low byte first. Many serial servers pass this over TCP.
    Rtu,
    /// A transaction number, protocol 0 and a length, then the message.
    Tcp,
}

impl Framing {
    pub(super) fn wrap(self, transaction: u16, message: &[u8]) -> Vec<u8> {
        match self {
            Framing::Rtu => [message, &CRC.checksum(message).to_le_bytes()].concat(),
            Framing::Tcp => [
                &transaction.to_be_bytes(),
                &[0, 0],
                &(message.len() as u16).to_be_bytes(),
                message,
            ]
            .concat(),
        }
    }

    pub(super) fn header_bytes(self) -> usize {
        if self == Framing::Tcp { TCP_HEADER } else { 0 }
    }

    pub fn request(self, request: &Request, transaction: u16) -> Vec<u8> {
        self.wrap(transaction, &request.to_bytes())
    }

    pub fn reply(self, request: &Request, transaction: u16, reply: &Reply) -> Vec<u8> {
        self.wrap(transaction, &request.reply_to_bytes(reply))
    }

    /// The first reply in `bytes` that fits the request, and the bytes that came before it.
    pub fn find_reply<'a>(
        self,
        request: &Request,
        transaction: u16,
        bytes: &'a [u8],
    ) -> Option<(Reply, &'a [u8])> {
        // Some adapters echo what was sent, and an echo can have the shape of a reply.
        let bytes = bytes.strip_prefix(&self.request(request, transaction)[..]).unwrap_or(bytes);
        (0..bytes.len()).find_map(|start| {
            Some((self.reply_at(request, transaction, &bytes[start..])?.0, &bytes[..start]))
        })
    }

    /// The reply at the very front of `bytes`, and its length.
    pub(super) fn reply_at(
        self,
        request: &Request,
        transaction: u16,
        bytes: &[u8],
    ) -> Option<(Reply, usize)> {
        let message = bytes.get(self.header_bytes()..)?;
        let (reply, length) = request.reply_from_bytes(message)?;
        let frame = self.wrap(transaction, &message[..length]);
        bytes.starts_with(&frame).then_some((reply, frame.len()))
    }

    /// For a simulated device: takes the first read request, and all before it, out of `bytes`.
    pub fn take_request(self, bytes: &mut Vec<u8>) -> Option<(Request, u16)> {
        let length = self.wrap(0, &[0; REQUEST_BYTES]).len();
        let found = bytes.windows(length).enumerate().find_map(|(start, frame)| {
            let request = Request::from_bytes(&frame[self.header_bytes()..][..REQUEST_BYTES])?;
            let transaction =
                if self == Framing::Tcp { u16::from_be_bytes([frame[0], frame[1]]) } else { 0 };
            (frame == self.request(&request, transaction))
                .then_some((start, (request, transaction)))
        });
        bytes
            .drain(..found.map_or(bytes.len().saturating_sub(length), |(start, _)| start + length));
        found.map(|(_, request)| request)
    }
}
