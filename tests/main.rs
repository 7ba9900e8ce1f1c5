//! The `tickmark` binary, run as its users run it. One test binary keeps linking short.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod scripted;
mod services;
mod serving;
mod support;

mod adopt;
mod bundle;
mod cleaning;
mod completions;
mod credentials;
mod daily;
mod demo;
mod deploy;
mod direct;
mod doctor;
mod emit;
mod envelope;
mod faults;
mod format;
mod formats;
mod hash_input;
mod history;
mod hostile;
mod input;
mod keys;
mod lambda;
mod limits;
mod matrix;
mod monitoring;
mod needs;
mod openlineage;
mod overtaken;
mod population;
mod properties;
mod readme;
mod recipes;
mod reference;
mod remote;
mod retention;
mod routes;
mod routing;
mod row_changes;
mod s3;
mod samples;
mod sampling;
mod saved;
mod search;
mod sign_off;
mod sinks;
mod snowflake;
mod stamps;
mod summaries;
mod verify;
mod witness;
