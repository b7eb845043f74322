//! What the pages are made of.

pub mod form;
pub mod ground;
pub mod layout;
pub mod list;
pub mod period;
pub mod status;
pub mod text;
