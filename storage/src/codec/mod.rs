//! The stored formats, from the smallest part up: varints, columns of integers, columns of values,
//! blocks, and hourly summaries. Each module opens with its layout.

pub mod block;
mod integers;
mod rice;
pub mod summary;
mod values;
pub mod varint;

use model::envelope::Unreadable;

pub type Decoded<T> = Result<T, Unreadable>;

/// How hard an encoder tries. Decoders read both.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    /// While a sender waits.
    Quick,
    /// For keeping.
    Dense,
}

/// Shorter columns do not repay `pco`'s header and set-up time.
const PCO_FROM: usize = 1024;

#[cfg(test)]
mod tests;
