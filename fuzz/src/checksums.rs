//! Right checksums for the blocks of a damaged table, which would otherwise be refused unread.

use std::ops::Range;

use prost::encoding::decode_varint;

const FOOTER_BYTES: usize = 48;
const MAX_BLOCK_BYTES: usize = 1 << 20;

pub fn corrected(table: &[u8]) -> Vec<u8> {
    let mut table = table.to_vec();
    // Where the structure breaks off, the reader gets no further either.
    correct_blocks(&mut table);
    table
}

fn correct_blocks(table: &mut [u8]) -> Option<()> {
    let mut footer = &table.last_chunk::<FOOTER_BYTES>()?[..];
    let (_metadata, index) = (handle(&mut footer)?, handle(&mut footer)?);
    correct(table, index.clone())?;
    let mut entries = table[index.clone()].to_vec();
    if table[index.end] != 0 {
        snap::raw::decompress_len(&entries).ok().filter(|&length| length <= MAX_BLOCK_BYTES)?;
        entries = snap::raw::Decoder::new().decompress_vec(&entries).ok()?;
    }
    let offsets = u32::from_le_bytes(*entries.last_chunk()?) as usize;
    let mut entries = &entries[..entries.len().checked_sub(4 * (offsets + 1))?];
    while !entries.is_empty() {
        let [_shared, key, value] = [(); 3].map(|_| number(&mut entries));
        entries.split_off(..key?)?;
        correct(table, handle(&mut entries.split_off(..value?)?)?)?;
    }
    Some(())
}

/// The byte that names a block's compression follows it, and then the checksum of both.
fn correct(table: &mut [u8], block: Range<usize>) -> Option<()> {
    let (data, rest) = table.get_mut(block.start..)?.split_at_mut_checked(block.len() + 1)?;
    let checksum = crc32c::crc32c(data).rotate_right(15).wrapping_add(0xa282_ead8);
    *rest.first_chunk_mut()? = checksum.to_le_bytes();
    Some(())
}

fn handle(bytes: &mut &[u8]) -> Option<Range<usize>> {
    let (offset, size) = (number(bytes)?, number(bytes)?);
    Some(offset..offset.saturating_add(size.min(MAX_BLOCK_BYTES)))
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
    decode_varint(bytes).ok().map(|number| number as usize)
}
