//! `.tflite` files, as the ops of the `tfl` dialect that MLIR would print for them.
//!
//! Each subgraph that the entry reaches becomes a function. Constants share the file's bytes unless
//! they are sparse or packed. A location is a subgraph's number above an operator's.

mod builtins;
pub(crate) mod custom;
mod flexbuffer;
mod options;
mod sparse;
mod subgraph;
mod tensors;

use bytes::Bytes;
use hlo::{Error, Location, Result, require};

use super::{Format, Locations};
use crate::limits;
use crate::read::flatbuffer::Table;
use crate::source::Module;

pub const FORMAT: Format = Format {
    signatures: Some(|contents| signatures(contents)),
    ..Format::new(
        "TFLite",
        |_, contents| is_model(contents),
        |request| parse(&request.file.contents, request.selection.entry.as_deref()),
        Locations::Described(|file, location| describe(&file.contents, location)),
    )
};

const IDENTIFIER: &[u8] = b"TFL3";
const DEFAULT_SIGNATURE: &str = "serving_default";

/// The slots of the schema's tables.
mod slot {
    pub const MODEL_CODES: usize = 1;
    pub const MODEL_SUBGRAPHS: usize = 2;
    pub const MODEL_BUFFERS: usize = 4;
    pub const MODEL_SIGNATURES: usize = 7;
    pub const CODE_SHORT: usize = 0;
    pub const CODE_CUSTOM: usize = 1;
    pub const CODE_LONG: usize = 3;
    pub const SIGNATURE_INPUTS: usize = 0;
    pub const SIGNATURE_OUTPUTS: usize = 1;
    pub const SIGNATURE_KEY: usize = 2;
    pub const SIGNATURE_SUBGRAPH: usize = 4;
    pub const ALIAS_NAME: usize = 0;
    pub const ALIAS_TENSOR: usize = 1;
    pub const SUBGRAPH_TENSORS: usize = 0;
    pub const SUBGRAPH_INPUTS: usize = 1;
    pub const SUBGRAPH_OUTPUTS: usize = 2;
    pub const SUBGRAPH_OPERATORS: usize = 3;
    pub const OPERATOR_CODE: usize = 0;
    pub const OPERATOR_INPUTS: usize = 1;
    pub const OPERATOR_OUTPUTS: usize = 2;
    pub const OPERATOR_CUSTOM_OPTIONS: usize = 5;
    pub const TENSOR_NAME: usize = 3;
}

pub fn is_model(file: &[u8]) -> bool {
    file.get(4..8) == Some(IDENTIFIER)
}

/// A file while it is read.
struct Model<'f> {
    file: &'f Bytes,
    root: Table<'f>,
    /// The subgraphs that operators have named.
    wanted: Vec<usize>,
    /// How many more tensors may be mentioned. Tables can share a list, so a file's size is no bound.
    budget: usize,
}

/// The module's one public function is the signature with this key, else `serving_default`, else
/// the only signature, else the first subgraph.
pub fn parse(file: &Bytes, signature: Option<&str>) -> Result<Module> {
    let root = Table::root(file)?;
    let signature = choose(&root.tables(slot::MODEL_SIGNATURES)?, signature)?;
    let entry = signature.map_or(Ok(0), |table| table.number(slot::SIGNATURE_SUBGRAPH, 4))?;
    let mut model = Model { file, root, wanted: Vec::new(), budget: limits::GRAPH_TENSORS };
    let mut module = Module::default();
    module.add(subgraph::entry(&mut model, entry, signature)?)?;
    while let Some(number) = model.wanted.pop() {
        if module.position(&subgraph::name(number)).is_none() {
            module.add(subgraph::callee(&mut model, number)?)?;
        }
    }
    Ok(module)
}

/// The keys of the model's signatures.
pub fn signatures(file: &[u8]) -> Result<Vec<String>> {
    keys(&Table::root(file)?.tables(slot::MODEL_SIGNATURES)?)
}

fn keys(signatures: &[Table]) -> Result<Vec<String>> {
    signatures.iter().map(|table| table.label(slot::SIGNATURE_KEY)).collect()
}

fn choose<'f>(signatures: &[Table<'f>], wanted: Option<&str>) -> Result<Option<Table<'f>>> {
    if wanted.is_none() && signatures.len() <= 1 {
        return Ok(signatures.first().copied());
    }
    let keys = keys(signatures)?;
    let wanted = wanted.unwrap_or(DEFAULT_SIGNATURE);
    require!(!keys.is_empty(), "there is no signature `{wanted}`: the model has none");
    let position = keys.iter().position(|key| key == wanted).ok_or_else(|| {
        Error::new(format!("there is no signature `{wanted}`; the model has: {}", keys.join(", ")))
    })?;
    Ok(Some(signatures[position]))
}

impl<'f> Model<'f> {
    fn subgraph(&self, number: usize) -> Result<Table<'f>> {
        self.root.item(slot::MODEL_SUBGRAPHS, number, "subgraph")
    }

    fn spend(&mut self, count: usize) -> Result<()> {
        let limit = limits::GRAPH_TENSORS;
        require!(count <= self.budget, "the model exceeds the limit of {limit} tensors");
        self.budget -= count;
        Ok(())
    }

    /// A list of tensors, in which -1 stands for an absent one.
    fn indices(&mut self, table: Table, slot: usize) -> Result<Vec<i64>> {
        let indices = table.integers(slot, 4)?;
        self.spend(indices.len() + 1)?;
        Ok(indices)
    }
}

fn location(subgraph: usize, operator: usize) -> Location {
    Location((subgraph as u64) << 32 | operator as u64)
}

/// Names an operator by its number and its first result, which converters name after the layer.
pub fn describe(file: &[u8], location: Location) -> Option<String> {
    let (number, position) = ((location.0 >> 32) as usize, location.0 as u32 as usize);
    let subgraph = Table::root(file).ok()?.item(slot::MODEL_SUBGRAPHS, number, "").ok()?;
    let operator = subgraph.item(slot::SUBGRAPH_OPERATORS, position, "").ok()?;
    let layer = || {
        let result = *operator.numbers(slot::OPERATOR_OUTPUTS, 4).ok()?.first()?;
        let tensor = subgraph.item(slot::SUBGRAPH_TENSORS, result, "").ok()?;
        let name = tensor.label(slot::TENSOR_NAME).ok().filter(|name| !name.is_empty())?;
        Some(format!("layer `{}`, ", name.escape_debug()))
    };
    let within = if number == 0 { String::new() } else { format!(" of subgraph {number}") };
    Some(format!("{}operator {position}{within}", layer().unwrap_or_default()))
}
