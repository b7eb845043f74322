//! Tests of the built program, from outside, that need nothing but Rust.
//! Those that need other programs are in `outside/`.

mod access;
mod aggregates;
mod alarms;
mod calibration;
mod checks;
mod devices;
mod durability;
mod field;
mod files;
mod harness;
mod installs;
mod jobs;
mod limits;
mod link;
mod management;
mod meaning;
mod mistakes;
mod notices;
mod people;
mod phone;
mod reading;
mod reports;
mod routes;
mod studies;
mod tools;
mod tracer;
mod upkeep;
mod writing;
