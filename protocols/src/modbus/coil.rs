//! Function 05, which sets one coil. It is the only write, and serves sirens.

use super::{EXCEPTION, Exception, Framing, Reply};

const WRITE_COIL: u8 = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SetCoil {
    pub address: u8,
    /// On the wire, from 0.
    pub coil: u16,
    pub on: bool,
}

impl SetCoil {
    pub fn frame(self, framing: Framing, transaction: u16) -> Vec<u8> {
        let state = [if self.on { 0xFF } else { 0 }, 0];
        let message = [[self.address, WRITE_COIL], self.coil.to_be_bytes(), state];
        framing.wrap(transaction, &message.concat())
    }

    /// The reply in `bytes`, and the bytes before it. A device agrees by repeating the request.
    pub fn find_reply(
        self,
        framing: Framing,
        transaction: u16,
        bytes: &[u8],
    ) -> Option<(Reply, &[u8])> {
        let agreed = self.frame(framing, transaction);
        (0..bytes.len()).find_map(|start| {
            let (before, rest) = bytes.split_at(start);
            let code = *rest.get(framing.header_bytes() + 2)?;
            let refused = framing.wrap(transaction, &[self.address, WRITE_COIL | EXCEPTION, code]);
            match (rest.starts_with(&agreed), rest.starts_with(&refused)) {
                (true, _) => Some((Ok(Vec::new()), before)),
                (_, refused) => refused.then_some((Err(Exception(code)), before)),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coil_is_set_and_a_refusal_is_noticed() {
        let set = SetCoil { address: 1, coil: 0, on: true };
        let frame = set.frame(Framing::Rtu, 0);
        assert_eq!(frame, [0x01, 0x05, 0x00, 0x00, 0xFF, 0x00, 0x8C, 0x3A]);
        let reply = |bytes: &[u8]| set.find_reply(Framing::Rtu, 0, bytes).map(|found| found.0);
        assert_eq!(reply(&frame), Some(Ok(Vec::new())));
        assert_eq!(reply(&[0x00, 0x01, 0x85, 0x02, 0xC3, 0x51]), Some(Err(Exception(2))));
        assert_eq!(reply(&SetCoil { on: false, ..set }.frame(Framing::Rtu, 0)), None);
    }
}
