//! The encodings of meshes and shardings, in Shardy's dialect and in StableHLO's. Both become the
//! dictionaries that [`crate::source::Meshes`] reads.

use std::sync::Arc;

use hlo::Result;

use super::decoder::{Decoder, integer_fields};
use super::stream::Stream;
use crate::source::{Attribute, Attributes};

fn dictionary<const N: usize>(entries: [(&str, Option<Attribute>); N]) -> Attribute {
    let present = entries.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
    Attribute::Dictionary(Arc::new(Attributes(present.collect())))
}

impl Decoder<'_> {
    fn optional(&mut self, stream: &mut Stream) -> Result<Option<Attribute>> {
        let (index, is_present) = stream.flagged()?;
        is_present.then(|| self.attribute_at(stream, index)).transpose()
    }

    pub fn shardy_attribute(&mut self, stream: &mut Stream) -> Result<Attribute> {
        Ok(match stream.varint()? {
            0 | 7 | 16 => self.list(stream)?,
            1 => dictionary([
                ("name", Some(self.string(stream)?)),
                ("size", Some(Attribute::Integer(stream.signed()?))),
            ]),
            2 => dictionary([
                ("axes", Some(self.list(stream)?)),
                ("device_ids", Some(Attribute::Integers(stream.list(Stream::signed)?.into()))),
            ]),
            3 => integer_fields(stream, "pre_size size")?,
            4 => {
                dictionary([("name", Some(self.string(stream)?)), ("part", self.optional(stream)?)])
            }
            5 => dictionary([
                ("axes", Some(self.list(stream)?)),
                ("is_closed", Some(Attribute::Bool(stream.byte()? != 0))),
            ]),
            code @ (6 | 15 | 17) => dictionary([
                ("mesh", Some(self.attribute(stream)?)),
                ("dimensions", Some(self.list(stream)?)),
                ("replicated", Some(self.list(stream)?)),
                ("unreduced", (code > 6).then(|| self.list(stream)).transpose()?),
                (
                    "reduction",
                    (code > 15).then(|| stream.signed().map(Attribute::Integer)).transpose()?,
                ),
            ]),
            _ => Attribute::Opaque("#sdy".into()),
        })
    }

    /// `code` counts from the first of VHLO's.
    pub fn mesh_attribute(&mut self, code: u64, stream: &mut Stream) -> Result<Attribute> {
        Ok(match code {
            0 => integer_fields(stream, "pre_size size")?,
            1 => dictionary([
                ("name", Some(self.attribute(stream)?)),
                ("part", (stream.varint()? != 0).then(|| self.attribute(stream)).transpose()?),
            ]),
            2 => dictionary([
                ("mesh", Some(self.attribute(stream)?)),
                ("axes", Some(self.attribute(stream)?)),
            ]),
            3 => dictionary([
                ("name", Some(self.attribute(stream)?)),
                ("size", Some(Attribute::Integer(stream.signed()?))),
            ]),
            _ => dictionary([
                ("axes", Some(self.attribute(stream)?)),
                ("device_ids", self.optional(stream)?),
            ]),
        })
    }
}
