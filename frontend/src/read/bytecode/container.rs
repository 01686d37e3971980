//! The header and the sections of a file, and the tables that everything else indexes.

use bytes::Bytes;
use hlo::{Error, Result, require};

use super::MAGIC;
use super::stream::Stream;
use crate::source::Name;

/// The first version of the container that has each feature.
pub mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const WRAPPED_REGIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
}

const NEWEST_CONTAINER: u64 = 6;
const NEWEST_STABLEHLO: (u32, u32) = (1, 25);

#[derive(Clone, Copy)]
pub enum Section {
    Strings = 0,
    Dialects = 1,
    Encodings = 2,
    EncodingSizes = 3,
    Ops = 4,
    Resources = 5,
    ResourceIndex = 6,
    Properties = 8,
}

pub struct OpName {
    pub dialect: Name,
    /// Without the dialect.
    pub name: Name,
    pub is_registered: bool,
}

/// An attribute or a type, not yet decoded.
pub struct Encoding<'f> {
    pub dialect: Name,
    pub is_text: bool,
    pub stream: Stream<'f>,
}

pub struct Container<'f> {
    pub file: &'f Bytes,
    pub version: u64,
    pub strings: Vec<Bytes>,
    pub op_names: Vec<OpName>,
    pub attributes: Vec<Encoding<'f>>,
    pub types: Vec<Encoding<'f>>,
    pub properties: Vec<Stream<'f>>,
    /// By name, with their data unless it was left out.
    pub resources: Vec<(Name, Option<Bytes>)>,
    pub ops: Stream<'f>,
}

impl<'f> Container<'f> {
    pub fn open(file: &'f Bytes) -> Result<Self> {
        let mut stream = Stream::new(file, 0..file.len());
        require!(stream.take(MAGIC.len())?.rest() == MAGIC, "expected MLIR bytecode");
        let version = stream.varint()?;
        let length = memchr::memchr(0, stream.rest()).unwrap_or(stream.rest().len());
        check_versions(
            version,
            &String::from_utf8_lossy(&stream.take(length + 1)?.rest()[..length]),
        )?;

        let mut sections = [None; 9];
        while !stream.is_empty() {
            let (id, data) = stream.section()?;
            match sections.get_mut(usize::from(id)) {
                Some(slot @ None) => *slot = Some(data),
                _ => return Err(data.corrupt(format!("an unexpected section {id}"))),
            }
        }
        let section = |id: Section| {
            sections[id as usize]
                .ok_or_else(|| stream.corrupt(format!("section {} is missing", id as usize)))
        };
        let mut container = Self {
            file,
            version,
            strings: strings(file, section(Section::Strings)?)?,
            op_names: Vec::new(),
            attributes: Vec::new(),
            types: Vec::new(),
            properties: Vec::new(),
            resources: Vec::new(),
            ops: section(Section::Ops)?,
        };
        let dialects = container.read_dialects(section(Section::Dialects)?)?;
        let (sizes, data) = (section(Section::EncodingSizes)?, section(Section::Encodings)?);
        container.read_encodings(&dialects, sizes, data)?;
        if let Ok(index) = section(Section::ResourceIndex) {
            container.read_resources(index, section(Section::Resources)?)?;
        }
        if version >= since::PROPERTIES {
            container.properties = section(Section::Properties)?.list(Stream::blob)?;
        }
        Ok(container)
    }

    /// A string whose index has a flag from the version `flagged_since` on.
    fn name(&self, stream: &mut Stream, flagged_since: u64) -> Result<(Name, bool)> {
        /// Many entries may share a string, and each name is a copy.
        const LONGEST: usize = 4096;
        let (index, flag) = if self.version >= flagged_since {
            stream.flagged()?
        } else {
            (stream.index()?, false)
        };
        let name = stream.pick(&self.strings, index, "string")?;
        require!(name.len() <= LONGEST, "a name exceeds the limit of {LONGEST} bytes");
        Ok((String::from_utf8_lossy(name).into(), flag))
    }

    fn read_dialects(&mut self, mut stream: Stream) -> Result<Vec<Name>> {
        let dialects = stream.list(|stream| {
            let (name, has_version) = self.name(stream, since::DIALECT_VERSIONS)?;
            has_version.then(|| stream.section()).transpose().map(|_| name)
        })?;
        if self.version >= since::OPTIONAL_LOCATIONS {
            stream.count()?;
        }
        while !stream.is_empty() {
            let dialect = stream.entry(&dialects, "dialect")?;
            for _ in 0..stream.count()? {
                let (name, is_registered) = self.name(&mut stream, since::PROPERTIES)?;
                self.op_names.push(OpName { dialect: dialect.clone(), name, is_registered });
            }
        }
        Ok(dialects)
    }

    fn read_encodings(
        &mut self,
        dialects: &[Name],
        mut sizes: Stream,
        mut data: Stream<'f>,
    ) -> Result<()> {
        let (attributes, types) = (sizes.count()?, sizes.count()?);
        while !sizes.is_empty() {
            let dialect = sizes.entry(dialects, "dialect")?;
            for _ in 0..sizes.count()? {
                let (size, is_binary) = sizes.flagged()?;
                let (dialect, stream) = (dialect.clone(), data.take(size)?);
                self.attributes.push(Encoding { dialect, is_text: !is_binary, stream });
            }
        }
        if self.attributes.len() != attributes + types {
            return Err(sizes.corrupt("the attributes and types are miscounted"));
        }
        self.types = self.attributes.split_off(attributes);
        Ok(())
    }

    fn read_resources(&mut self, mut index: Stream, mut data: Stream) -> Result<()> {
        const BLOB: u8 = 0;
        let mut external_groups = index.index()?;
        while !index.is_empty() {
            let _owner = index.index()?;
            for _ in 0..index.count()? {
                let (name, _) = self.name(&mut index, u64::MAX)?;
                let mut entry = data.take(index.index()?)?;
                let mut blob = None;
                if index.byte()? == BLOB && !entry.is_empty() {
                    let (alignment, size) = (entry.index()?, entry.index()?);
                    entry.align(alignment)?;
                    blob = Some(self.file.slice(entry.take(size)?.range()));
                }
                if external_groups == 0 {
                    self.resources.push((name, blob));
                }
            }
            external_groups = external_groups.saturating_sub(1);
        }
        Ok(())
    }
}

fn check_versions(container: u64, producer: &str) -> Result<()> {
    let (major, minor) = NEWEST_STABLEHLO;
    let too_new = |found: String, known: String| {
        Error::new(format!(
            "this artifact has {found}, which is newer than the {known} that hlolift knows: \
             upgrade hlolift, or serialize the model for the target version {major}.{minor}.0"
        ))
    };
    let release = |version: &str| {
        let mut numbers = version.split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    match producer.strip_prefix("StableHLO_v") {
        Some(version) if release(version) > Some(NEWEST_STABLEHLO) => Err(too_new(
            format!("StableHLO version {}", version.escape_debug()),
            format!("{major}.{minor}"),
        )),
        _ if container > NEWEST_CONTAINER => {
            Err(too_new(format!("bytecode version {container}"), NEWEST_CONTAINER.to_string()))
        }
        _ => Ok(()),
    }
}

fn strings(file: &Bytes, mut stream: Stream) -> Result<Vec<Bytes>> {
    let lengths = stream.list(Stream::index)?;
    let string = |length: usize| {
        let string = file.slice(stream.take(length.saturating_sub(1))?.range());
        stream.byte().map(|_terminator| string)
    };
    lengths.into_iter().rev().map(string).collect()
}
