//! Decodes a recording of a Modbus line. A reply does not say which registers it holds, so it is
//! read by the request before it.

use std::sync::Arc;

use super::{Framing, Request};
use crate::{
    Decoded, Profile,
    framer::{Framer, Front},
};

/// The longest reply, in TCP framing.
const MAX_FRAME: usize = 259;

#[derive(Debug)]
pub struct Recording {
    profile: Arc<Profile>,
    framer: Framer,
    asked: Option<(Framing, Request, u16)>,
}

/// The request at the very front of `bytes`.
fn request_at(bytes: &[u8]) -> Option<(Framing, Request, u16)> {
    [(Framing::Rtu, 8), (Framing::Tcp, 12)].into_iter().find_map(|(framing, length)| {
        let (request, transaction) = framing.take_request(&mut bytes.get(..length)?.to_vec())?;
        Some((framing, request, transaction))
    })
}

impl Recording {
    /// Until a request is seen, a reply is taken to answer the profile's own, if that is only one.
    pub fn new(profile: Arc<Profile>) -> Self {
        let requests = Request::all_for(&profile, 1);
        let asked = (requests.len() == 1).then(|| (Framing::Rtu, requests[0], 0));
        Self { profile, framer: Framer::default(), asked }
    }

    /// `None` marks the end.
    pub fn push(&mut self, bytes: Option<&[u8]>) -> Decoded {
        let (mut out, asked) = (Decoded::default(), std::cell::Cell::new(self.asked));
        let reply_at = |bytes: &[u8]| {
            let (framing, request, transaction) = asked.get()?;
            let (reply, length) = framing.reply_at(&request, transaction, bytes)?;
            Some((request, reply, length))
        };
        let front = |bytes: &[u8]| match (request_at(bytes), reply_at(bytes)) {
            // A short reply with a zero after it has a request's length and a good CRC.
            (_, Some((.., length))) => Front::Frame(length),
            (Some((framing, request, _)), _) => Front::Frame(framing.request(&request, 0).len()),
            _ if bytes.len() < MAX_FRAME => Front::Incomplete,
            _ => Front::Noise(1),
        };
        self.framer.has_ended = bytes.is_none();
        self.framer.push(
            bytes.unwrap_or_default(),
            "Modbus request or reply",
            &mut out,
            front,
            |frame, out| match (request_at(frame), reply_at(frame)) {
                (_, Some((request, Ok(registers), _))) => {
                    out.samples.extend(request.samples(&self.profile, &registers))
                }
                (_, Some((_, Err(exception), _))) => out.problems.push(exception.to_string()),
                (request, _) => asked.set(request),
            },
        );
        self.asked = asked.get();
        out
    }
}
