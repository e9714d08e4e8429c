//! A ROS 2 bag in SQLite (`.db3`). Every release has the same columns in the tables `topics` and `messages`.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::blob::Blob;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, MAIN_DB, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use super::channel_table::ChannelTable;
use super::index::Index;
use super::limits::IndexBudget;
use super::record::{Channel, MessageType, check_name};
use super::topic::{IndexEntry, MessageLocation};
use crate::error::{Error, Result, invalid};
use crate::ros::Encoding;

pub(super) const MAGIC: &[u8] = b"SQLite format 3\0";

/// The prefix of the file header that [`describe_truncation`] reads.
pub(super) const HEADER_BYTES: usize = 32;

/// The header's write and read versions: 1 for a rollback journal, and 2 for a write-ahead log.
const JOURNAL_VERSIONS_OFFSET: u64 = 18;

pub(super) struct Database {
    connection: Connection,
    /// Declared after `connection`, because Windows deletes only a closed file.
    _temporary_path: Option<TempPath>,
}

/// Returns a warning if `header` states a size above `length`.
pub(super) fn describe_truncation(header: &[u8], length: u64) -> Option<String> {
    let page_bytes = match u16::from_be_bytes(*header.get(16..)?.first_chunk()?) {
        1 => 1 << 16,
        page_bytes => u64::from(page_bytes),
    };
    let stated_bytes = page_bytes * u64::from(u32::from_be_bytes(*header.get(28..)?.first_chunk()?));
    (stated_bytes > length)
        .then(|| format!("the database is truncated: it ends at byte {length} of {stated_bytes}"))
}

fn connect(path: &Path, is_immutable: bool) -> Result<Connection> {
    let encoded_path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let connection = Connection::open_with_flags(
        format!("file:{encoded_path}?immutable={is_immutable}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    // A view can run an unbounded query.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    // Without this, SQLite rejects a truncated file whole. The connection remains read-only.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    Ok(connection)
}

impl Database {
    /// An immutable connection creates no file beside `path`, but ignores the write-ahead log, in which a killed
    /// recorder leaves its last messages.
    pub fn open(path: &Path) -> Result<Self> {
        let mut log_path = path.as_os_str().to_owned();
        log_path.push("-wal");
        let has_log = std::fs::metadata(log_path).is_ok_and(|log| log.len() > 0);
        Ok(Self { connection: connect(path, !has_log)?, _temporary_path: None })
    }

    /// Opens a temporary file, whose contents `write_contents` provides. SQLite opens only files that have a path.
    pub fn open_temporary(write_contents: impl FnOnce(&mut File) -> Result<()>) -> Result<Self> {
        let (mut file, path) = NamedTempFile::new()?.into_parts();
        let connection = connect(&path, false)?;
        // Where an open file can be unlinked, even a killed process leaves nothing behind.
        std::fs::remove_file(&path).ok();
        let database = Self { connection, _temporary_path: Some(path) };
        write_contents(&mut file)?;
        // The copy has no write-ahead log, and SQLite must not create one.
        file.seek(SeekFrom::Start(JOURNAL_VERSIONS_OFFSET))?;
        file.write_all(&[1, 1])?;
        Ok(database)
    }

    /// Corrupt pages of `messages` result in warnings.
    pub fn build_index(&self, budget: &mut IndexBudget, progress: &mut dyn FnMut(f64)) -> Result<Index> {
        let (mut index, mut channels) = (Index::default(), ChannelTable::default());
        self.read_topics(&mut channels)
            .map_err(|cause| invalid!("the SQLite database cannot be read as a ROS 2 bag: {cause}"))?;
        let (mut next_row, mut skipped_rows) = (0_i64, 0);
        loop {
            let first_row = next_row;
            let cause = match self.read_messages(&mut next_row, &mut channels, budget, progress) {
                Err(Error::Sqlite(cause)) => cause,
                result => break result?,
            };
            if skipped_rows == 0 || next_row > first_row {
                index.add_warning(format!("messages from row {next_row} on are skipped: {cause}"));
                skipped_rows = 0;
            }
            // Search for the next intact page, in steps that grow by a quarter.
            skipped_rows += skipped_rows / 4 + 1;
            let Some(row) = next_row.checked_add(skipped_rows) else { break };
            next_row = row;
        }
        index.add_topics(channels, budget)?;
        Ok(index)
    }

    fn read_topics(&self, channels: &mut ChannelTable) -> Result<()> {
        // The pages of a message are read once, so a cache of 256 KiB suffices. A split bag has one for each file.
        self.connection.pragma_update(None, "cache_size", -256)?;
        let mut statement =
            self.connection.prepare("SELECT id, name, type, serialization_format FROM topics")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let (id, topic, type_name, format): (u32, String, String, String) = row.try_into()?;
            if channels.is_defined(id) {
                return Err(invalid!("two topics have the id {id}"));
            }
            let channel = Channel {
                topic: check_name(topic)?,
                message_type: MessageType::Named(check_name(type_name)?),
                encoding: (format == "cdr").then_some(Encoding::Cdr),
            };
            channels.add_channel(id, channel)?;
        }
        Ok(())
    }

    /// Adds the messages from `next_row` on, and advances `next_row` past each.
    fn read_messages(
        &self,
        next_row: &mut i64,
        channels: &mut ChannelTable,
        budget: &mut IndexBudget,
        progress: &mut dyn FnMut(f64),
    ) -> Result<()> {
        let last_row = self.connection.query_row("SELECT max(rowid) FROM messages", [], |row| row.get(0));
        let last_row: f64 = last_row.unwrap_or(f64::INFINITY);
        let query = "SELECT rowid, topic_id, timestamp FROM messages WHERE rowid >= ? ORDER BY rowid";
        let mut statement = self.connection.prepare(query)?;
        let mut rows = statement.query([*next_row])?;
        while let Some(row) = rows.next()? {
            let (row_id, topic_id, log_nanos): (i64, u32, i64) = row.try_into()?;
            // A corrupt tree can repeat its pages without bound.
            if !(*next_row..i64::MAX).contains(&row_id) {
                return Err(rusqlite::Error::IntegralValueOutOfRange(0, row_id).into());
            }
            *next_row = row_id + 1;
            progress(row_id as f64 / last_row.max(1.0));
            let location = MessageLocation::Unchunked { part_index: 0, position: row_id as u64 };
            let entry = IndexEntry { log_nanos: log_nanos.max(0) as u64, location };
            channels.add_messages(topic_id, [entry], budget)?;
        }
        Ok(())
    }

    /// Opens the data of a message as a stream, so that a header can be read without the rest.
    pub fn open_message(&self, row_id: u64) -> Result<Blob<'_>> {
        Ok(self.connection.blob_open(MAIN_DB, c"messages", c"data", row_id as i64, true)?)
    }
}
