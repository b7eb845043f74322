//! Tests of the built program, from outside, that need nothing but Rust.
//! Those that need other programs are in `outside/`.

mod access;
mod aggregates;
mod devices;
mod durability;
mod field;
mod files;
mod harness;
mod link;
mod management;
mod mistakes;
mod reading;
mod tools;
mod writing;
