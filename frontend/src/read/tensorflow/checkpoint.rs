//! Checkpoints: an index, which is a sorted table as LevelDB writes them, and shards of raw tensors.
//! Each block of the index and each tensor is checked against its checksum when it is read.

use bytes::Bytes;
use hlo::{Error, Result, require};
use prost::encoding::decode_varint;
use rustc_hash::FxHashMap;

use super::messages::{BundleEntry, BundleHeader};
use super::{attributes, decode};
use crate::source::Attribute;

const FOOTER_BYTES: usize = 48;
const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
/// Snappy cannot shrink data by more than this factor.
const MAX_COMPRESSION: usize = 32;
/// Keys share their prefixes, so a small index could otherwise stand for any amount of text.
const MAX_KEY_BYTES: usize = 1 << 12;

/// Yields a file by its path within the SavedModel.
pub type Files<'f> = &'f dyn Fn(&str) -> Result<Bytes>;

pub struct Checkpoint<'f> {
    files: Files<'f>,
    entries: FxHashMap<Vec<u8>, Bytes>,
    shard_count: i32,
    shards: FxHashMap<i32, Bytes>,
}

impl<'f> Checkpoint<'f> {
    pub fn open(files: Files<'f>) -> Result<Self> {
        const INDEX: &str = "variables/variables.index";
        let entries = table(&files(INDEX)?)
            .map_err(|error| Error::new(format!("{INDEX} is damaged: {error}")))?;
        let header = entries.get(&b""[..]).cloned().unwrap_or_default();
        let header: BundleHeader = decode(header, "checkpoint")?;
        require!(header.endianness == 0, "big-endian checkpoints are not supported");
        Ok(Self { files, entries, shard_count: header.num_shards, shards: FxHashMap::default() })
    }

    /// A tensor that shares the bytes of its shard. One that is not of numbers is opaque.
    pub fn tensor(&mut self, key: &[u8]) -> Result<Attribute> {
        let entry = self.entries.get(key).ok_or_else(|| Error::new("it is not in the index"))?;
        let entry: BundleEntry = decode(entry.clone(), "checkpoint")?;
        require!(entry.slices.is_empty(), "it is stored in slices, which is not supported");
        let Some(ty) = attributes::stored_type(entry.dtype, Some(&entry.shape))? else {
            return Ok(Attribute::Opaque(attributes::element(entry.dtype).to_string().into()));
        };
        let path =
            format!("variables/variables.data-{:05}-of-{:05}", entry.shard_id, self.shard_count);
        if !self.shards.contains_key(&entry.shard_id) {
            self.shards.insert(entry.shard_id, (self.files)(&path)?);
        }
        let data = part(&self.shards[&entry.shard_id], entry.offset, entry.size)
            .map_err(|error| Error::new(format!("{path} is truncated: {error}")))?;
        require!(checksum(&data) == entry.crc32c, "{path} is damaged: the checksum does not match");
        attributes::dense(ty, data)
    }
}

/// Rotated and offset, so that data which holds checksums has a good one too.
fn checksum(data: &[u8]) -> u32 {
    crc32c::crc32c(data).rotate_right(15).wrapping_add(0xa282_ead8)
}

fn part(bytes: &Bytes, offset: u64, size: u64) -> Result<Bytes> {
    let (end, length) = (offset.saturating_add(size), bytes.len());
    require!(end <= length as u64, "expected {end} bytes, found {length}");
    Ok(bytes.slice(offset as usize..end as usize))
}

fn varint(bytes: &mut Bytes) -> Result<u64> {
    decode_varint(bytes).map_err(|_| Error::new("a number is cut short"))
}

fn table(file: &Bytes) -> Result<FxHashMap<Vec<u8>, Bytes>> {
    require!(
        file.len() >= FOOTER_BYTES && file.ends_with(&MAGIC.to_le_bytes()),
        "it does not end as a table does"
    );
    let mut footer = file.slice(file.len() - FOOTER_BYTES..);
    // The place of the block of metadata comes first.
    varint(&mut footer)?;
    varint(&mut footer)?;
    let (mut entries, mut end) = (FxHashMap::default(), 0);
    for (_, handle) in block(file, footer, &mut 0)? {
        entries.extend(block(file, handle, &mut end)?);
    }
    Ok(entries)
}

/// The entries of the block that `handle` points to, which must lie past `end` and moves it on.
fn block(file: &Bytes, mut handle: Bytes, end: &mut u64) -> Result<Vec<(Vec<u8>, Bytes)>> {
    let (offset, size) = (varint(&mut handle)?, varint(&mut handle)?);
    // A byte for the compression and four for the checksum follow.
    let mut data = part(file, offset, size.saturating_add(5))?;
    require!(std::mem::replace(end, offset + size) <= offset, "its blocks overlap");
    let stored = data.split_off(data.len() - 4);
    require!(stored[..] == checksum(&data).to_le_bytes(), "a checksum does not match");
    if data.split_off(data.len() - 1)[0] != 0 {
        let broken = |error: snap::Error| Error::new(error.to_string());
        let length = snap::raw::decompress_len(&data).map_err(broken)?;
        require!(length / MAX_COMPRESSION <= data.len(), "a block claims to hold {length} bytes");
        data = snap::raw::Decoder::new().decompress_vec(&data).map_err(broken)?.into();
    }
    // The offsets for a binary search come last, and then their count.
    let offsets = data.last_chunk().map_or(0, |count| u32::from_le_bytes(*count) as usize);
    let length = data.len().checked_sub(4 * (offsets + 1));
    data.truncate(length.ok_or_else(|| Error::new("a block is cut short"))?);
    let (mut entries, mut key) = (Vec::new(), Vec::new());
    while !data.is_empty() {
        let (shared, own, size) = (varint(&mut data)?, varint(&mut data)?, varint(&mut data)?);
        key.truncate(shared as usize);
        key.extend(part(&data, 0, own)?);
        require!(key.len() <= MAX_KEY_BYTES, "a name exceeds the limit of {MAX_KEY_BYTES} bytes");
        entries.push((key.clone(), part(&data, own, size)?));
        data = data.slice((own + size) as usize..);
    }
    Ok(entries)
}
