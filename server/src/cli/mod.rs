//! The command line, with one file for each command. These files only parse arguments and print.

mod command;
mod config_file;
mod connect;
mod dashboard;
mod dashboard_client;
mod info;
mod input_files;
mod open;
mod physics;
mod progress;
mod report;
mod scan;
mod sim;
mod watch;

pub use command::main;
