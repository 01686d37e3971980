//! Locations that are ranges of bytes.

use std::ops::Range;

use hlo::Location;

const LENGTH_BITS: u32 = 16;

/// The location of a range of bytes in a file.
pub fn location(span: Range<usize>) -> Location {
    Location(((span.start as u64) << LENGTH_BITS) | span.len().min((1 << LENGTH_BITS) - 1) as u64)
}

/// The range of bytes that such a location stands for.
pub fn span(location: Location) -> Option<Range<usize>> {
    let start = (location.0 >> LENGTH_BITS) as usize;
    let length = (location.0 % (1 << LENGTH_BITS)) as usize;
    (location != Location::UNKNOWN).then_some(start..start + length)
}
