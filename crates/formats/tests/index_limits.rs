//! Recordings that are expensive to index are opened or rejected within bounded memory and time.
//!
//! This is a test binary of its own, because it measures the peak memory of its process.

use std::io::Write;
use std::sync::{Mutex, PoisonError};

use lidarscope_formats::replay::{Player, ReadOptions};

const LASER_SCAN: &str = "sensor_msgs/LaserScan";
const TF: &str = "tf2_msgs/TFMessage";
const IMAGE: &str = "sensor_msgs/Image";
const MIB: usize = 1 << 20;

/// Returns the CPU time of this thread in seconds, and the peak resident memory of the process in bytes.
fn read_resource_usage() -> Option<(f64, u64)> {
    let stat = std::fs::read_to_string("/proc/thread-self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: u64 = user_and_system.map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<_>>()?;
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let peak_kib: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some((ticks as f64 / 100.0, peak_kib * 1024))
}

/// Opens `files` together. On Linux, asserts that this takes less than 1 GB and 10 s of CPU time.
fn open_within_bounds(files: &[&[u8]]) -> Result<(usize, Vec<String>), String> {
    static SERIAL: Mutex<()> = Mutex::new(());
    let _guard = SERIAL.lock().unwrap_or_else(PoisonError::into_inner);
    let directory = tempfile::tempdir().unwrap();
    for (index, bytes) in files.iter().enumerate() {
        std::fs::write(directory.path().join(format!("{index}.mcap")), bytes).unwrap();
    }
    let before = read_resource_usage();
    let result = Player::open(&[directory.path().to_owned()], &ReadOptions::default(), &mut |_| {});
    if let Some(((start_s, _), (end_s, peak_bytes))) = before.zip(read_resource_usage()) {
        println!("{:.2} s, peak {peak_bytes} bytes", end_s - start_s);
        assert!(end_s - start_s < 10.0 && peak_bytes < 1_000_000_000);
    }
    result
        .map(|player| (player.frame_times_nanos().len(), player.warnings))
        .map_err(|error| error.to_string())
}

#[track_caller]
fn assert_rejected(files: &[&[u8]], expected: &str) {
    let error = open_within_bounds(files).unwrap_err();
    assert!(error.contains(expected), "{error:.300}");
}

fn prefix_length(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&(bytes.as_ref().len() as u32).to_le_bytes(), bytes.as_ref()].concat()
}

fn encode_mcap_record(opcode: u8, fields: &[&[u8]]) -> Vec<u8> {
    let body = fields.concat();
    [&[opcode], &(body.len() as u64).to_le_bytes()[..], &body].concat()
}

fn encode_mcap_channel(id: u16, topic: &str) -> Vec<u8> {
    encode_mcap_record(
        4,
        &[&id.to_le_bytes(), &[1, 0], &prefix_length(topic), &prefix_length("cdr"), &[0; 4]],
    )
}

fn encode_mcap_message(channel_id: u16, log_nanos: u64) -> Vec<u8> {
    encode_mcap_record(5, &[&channel_id.to_le_bytes(), &[0; 4], &log_nanos.to_le_bytes(), &[0; 8]])
}

/// The start of a file whose channel 1 has `type_name`, followed by an attachment of `padding_bytes`.
fn encode_mcap_start(type_name: &str, padding_bytes: usize) -> Vec<u8> {
    let schema =
        encode_mcap_record(3, &[&[1, 0], &prefix_length(type_name), &prefix_length("ros2msg"), &[0; 4]]);
    let padding = encode_mcap_record(9, &[&vec![0; padding_bytes]]);
    [mcap::MAGIC, &schema, &encode_mcap_channel(1, "/topic"), &padding].concat()
}

/// A zstd chunk of `block` repeated `count` times. Concatenated frames are a valid zstd stream.
fn encode_mcap_chunk(block: &[u8], count: usize) -> Vec<u8> {
    let data = zstd::encode_all(block, 1).unwrap().repeat(count);
    let [size, data_size] = [block.len() * count, data.len()].map(|size| (size as u64).to_le_bytes());
    encode_mcap_record(6, &[&[0; 8], &[0xff; 8], &size, &[0; 4], &prefix_length("zstd"), &data_size, &data])
}

/// About 1 MiB of empty messages on channel 1.
fn encode_message_block() -> Vec<u8> {
    encode_mcap_message(1, 0).repeat(MIB / 31)
}

fn encode_bag_record(fields: &[(&str, &[u8])], data: &[u8]) -> Vec<u8> {
    let header =
        fields.iter().flat_map(|(name, value)| prefix_length([name.as_bytes(), b"=", value].concat()));
    [prefix_length(header.collect::<Vec<_>>()), prefix_length(data)].concat()
}

fn encode_bag_connection(id: u32) -> Vec<u8> {
    let fields = [("op", &[7][..]), ("conn", &id.to_le_bytes()), ("topic", b"/scan")];
    encode_bag_record(&fields, &prefix_length(format!("type={LASER_SCAN}")))
}

fn encode_bag_message(connection_id: u32) -> Vec<u8> {
    encode_bag_record(&[("op", &[2]), ("conn", &connection_id.to_le_bytes()), ("time", &[0; 8])], &[])
}

/// A bag of one connection and `chunk_count` lz4 chunks of `records`.
fn encode_bag(records: &[u8], chunk_count: usize) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(records).unwrap();
    let fields = [("op", &[5][..]), ("compression", b"lz4"), ("size", &(records.len() as u32).to_le_bytes())];
    let chunks = encode_bag_record(&fields, &encoder.finish().unwrap()).repeat(chunk_count);
    [b"#ROSBAG V2.0\n", &encode_bag_connection(0)[..], &chunks].concat()
}

#[test]
fn a_small_file_of_gigabyte_chunks_is_rejected() {
    let chunks = encode_mcap_chunk(&encode_message_block(), 1000).repeat(7);
    assert!(chunks.len() < MIB);
    for type_name in [LASER_SCAN, IMAGE] {
        let file = [encode_mcap_start(type_name, 0), chunks.clone()].concat();
        assert_rejected(&[&file], "(256 MiB plus 100 times the file size)");
    }
}

#[test]
fn many_small_chunks_count_towards_the_decompression_limit() {
    let file =
        [encode_mcap_start(IMAGE, 0), encode_mcap_chunk(&encode_message_block(), 16).repeat(400)].concat();
    assert_rejected(&[&file], "(256 MiB plus 100 times the file size)");
}

#[test]
fn too_many_messages_are_rejected() {
    for type_name in [LASER_SCAN, TF] {
        let file =
            [encode_mcap_start(type_name, 6 * MIB), encode_mcap_chunk(&encode_message_block(), 700)].concat();
        assert_rejected(&[&file], "its index exceeds the limit of 512 MiB");
    }
    assert_rejected(&[&encode_bag(&encode_bag_message(0).repeat(100_000), 400)], "the limit of");
}

#[test]
fn the_index_limit_covers_all_files_that_are_opened_together() {
    let file = [encode_mcap_start(LASER_SCAN, 0), encode_mcap_chunk(&encode_message_block(), 125)].concat();
    assert_rejected(&[&file, &file], "its index exceeds the limit of 512 MiB");
}

#[test]
fn a_recording_just_below_the_index_limit_opens() {
    let mut block = encode_message_block();
    block.extend(encode_mcap_message(1, 5));
    let file = [encode_mcap_start(LASER_SCAN, 0), encode_mcap_chunk(&block, 245)].concat();
    assert_eq!(open_within_bounds(&[&file]).unwrap().0, 2);
}

#[test]
fn a_corrupt_chunk_size_is_a_warning() {
    let mut corrupt = encode_mcap_chunk(&encode_mcap_message(1, 1), 1);
    corrupt[25..33].copy_from_slice(&1_000_000_000_u64.to_le_bytes());
    let file = [encode_mcap_start(LASER_SCAN, 0), corrupt, encode_mcap_message(1, 2)].concat();
    let (frame_count, warnings) = open_within_bounds(&[&file]).unwrap();
    assert_eq!(frame_count, 1);
    assert!(warnings.concat().contains("decompresses to 31 bytes; expected 1000000000"));
}

#[test]
fn an_oversized_index_record_is_replaced_by_reading_the_chunk() {
    let chunk = encode_mcap_chunk(&[encode_mcap_message(1, 1), encode_mcap_message(1, 2)].concat(), 1);
    let index = encode_mcap_record(7, &[&[1, 0], &prefix_length(vec![0; 17 * MIB])]);
    let file = [encode_mcap_start(LASER_SCAN, 0), chunk, index, encode_mcap_message(1, 3)].concat();
    assert_eq!(open_within_bounds(&[&file]).unwrap().0, 3);
}

#[test]
fn too_many_channels_are_rejected() {
    for encode_record in [encode_bag_connection, encode_bag_message] {
        let records: Vec<u8> = (0..70_000).flat_map(encode_record).collect();
        assert_rejected(&[&encode_bag(&records, 1)], "too many channels: the limit is 65536");
    }
}

#[test]
fn many_topics_and_long_names_are_rejected() {
    let encode_topic =
        |id| [encode_mcap_channel(id, &format!("/topic{id}")), encode_mcap_message(id, 0)].concat();
    let topics: Vec<u8> = (0..=u16::MAX).flat_map(encode_topic).collect();
    for (type_name, expected) in [
        (LASER_SCAN.to_owned(), "65536 sensor topics; the limit is 1024"),
        ("a".repeat(1024), "no topic has the type"),
        ("a".repeat(MIB), "name is 1048576 bytes long; the limit is 1024"),
    ] {
        assert_rejected(&[&[encode_mcap_start(&type_name, 0), topics.clone()].concat()], expected);
    }
}
