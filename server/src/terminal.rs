//! Writes to standard output and standard error. Text from files and simulators cannot control the terminal, and a
//! stream that fails or blocks cannot stop the work.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::fmt::format::debug_fn;

/// While standard error blocks, further log lines are discarded.
const MAX_PENDING_LOG_LINES: usize = 4096;

/// Replaces control characters with escapes, which are also valid inside JSON strings.
pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character.is_control() {
            true => escaped += &format!("\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Logs to standard error from a thread of its own. Dropping the result flushes the log.
pub fn start_logging() -> WorkerGuard {
    let builder =
        NonBlockingBuilder::default().buffered_lines_limit(MAX_PENDING_LOG_LINES).thread_name("log");
    let (writer, guard) = builder.finish(std::io::stderr());
    let fields =
        debug_fn(|writer, _, value| writer.write_str(&escape_control_characters(&format!("{value:?}"))));
    tracing_subscriber::fmt().with_writer(writer).fmt_fields(fields).with_target(false).init();
    guard
}

/// A closed pipe, as after `| head`, is not an error.
pub fn ignore_broken_pipe(result: std::io::Result<()>) -> std::io::Result<()> {
    result.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn print_line(line: impl Display) -> std::io::Result<()> {
    ignore_broken_pipe(writeln!(std::io::stdout(), "{}", escape_control_characters(&line.to_string())))
}

/// Keeps the line breaks of `message`. A write error is ignored, because it could not be reported.
pub fn print_diagnostic(message: impl Display) {
    for line in message.to_string().lines() {
        writeln!(std::io::stderr(), "{}", escape_control_characters(line)).ok();
    }
}
