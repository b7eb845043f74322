//! Defaults of the limits that both the server and the gateway enforce.

pub const LINE_BYTES: usize = 256 * 1024;
pub const NAME_BYTES: usize = 128;
