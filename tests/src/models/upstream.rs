//! The readers against public test files. These trials exist only if `HLOLIFT_UPSTREAM` names a
//! folder with StableHLO's `vhlo/` and TensorFlow's `tfr/` tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use frontend::source::{Attribute, Attributes, Function, Op, Region};
use libtest_mimic::Trial;

pub fn trials() -> Vec<Trial> {
    let Some(upstream) = std::env::var_os("HLOLIFT_UPSTREAM").map(PathBuf::from) else {
        return Vec::new();
    };
    let mut trials = Vec::new();
    let mut add = |folder: &str, test: fn(&Path)| {
        let entries = fs::read_dir(upstream.join(folder)).unwrap();
        for path in entries.map(|entry| entry.unwrap().path()) {
            let name = format!("upstream::{folder}::{}", path.file_name().unwrap().display());
            if name.ends_with(".mlir") {
                trials.push(Trial::test(name, move || {
                    test(&path);
                    Ok(())
                }));
            }
        }
    };
    add("vhlo", bytecode_matches_text);
    add("tfr", valid_sections_parse);
    trials
}

fn valid_sections_parse(path: &Path) {
    let text = fs::read_to_string(path).unwrap();
    for section in frontend::read::text::sections(&text) {
        if !text[section.clone()].contains("expected-error")
            && let Err(error) =
                frontend::read::text::parse_section(&text, section, frontend::vocabulary())
        {
            let start = frontend::read::span(error.location).map_or(0, |span| span.start);
            panic!("line {}: {error}", text[..start].lines().count());
        }
    }
}

fn bytecode_matches_text(path: &Path) {
    let text = frontend::parse_text(&fs::read_to_string(path).unwrap()).unwrap();
    let file = fs::read(path.with_added_extension("bc")).unwrap();
    let bytecode = frontend::read::bytecode::parse(&file.into(), frontend::vocabulary()).unwrap();
    assert_eq!(text.functions().len(), bytecode.functions().len());
    let mut differences = String::new();
    for (text, bytecode) in text.functions().iter().zip(bytecode.functions()) {
        for (text, bytecode) in lines(text).iter().zip(&lines(bytecode)).filter(|(a, b)| a != b) {
            differences += &format!("text:     {text}\nbytecode: {bytecode}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

fn lines(function: &Function) -> Vec<String> {
    fn push(region: &Region, lines: &mut Vec<String>) {
        lines.push(format!("region of {} ops {:?}", region.ops.len(), region.parameters));
        for op in &region.ops {
            let name = if &*op.name == "func.return" { "stablehlo.return" } else { &op.name };
            let (attributes, regions) = (meaning(&op.attributes), op.regions.len());
            lines.push(format!(
                "{:?} = {name}{:?} {attributes:?} {regions}",
                op.results, op.operands
            ));
            op.regions.iter().for_each(|region| push(region, lines));
        }
    }
    let Function { name, is_public, parameters, results, types, body, .. } = function;
    let parameters: Vec<_> = parameters.iter().map(|p| (&p.ty, meaning(&p.attributes))).collect();
    let has_body = body.is_some();
    let mut lines =
        vec![format!("{name} {is_public} {has_body} {parameters:?} {results:?} {types:?}")];
    body.iter().for_each(|body| push(body, &mut lines));
    lines
}

/// Attributes apart from their order and spelling, less the defaults that only VHLO writes out.
fn meaning(attributes: &Attributes) -> BTreeMap<&str, String> {
    // That one repeats the configuration, which is compared.
    let own = attributes.0.iter().filter(|(name, _)| **name != *Op::TYPED_CONFIG);
    let entries = own.map(|(name, value)| (&**name, spelled(value)));
    entries.filter(|(name, value)| !is_default(name, value)).collect()
}

fn spelled(value: &Attribute) -> String {
    match value {
        // Only the reader of bytecode looks into a mesh.
        Attribute::Dictionary(entries) if entries.get("mesh").is_some() => "a mesh".into(),
        Attribute::Dictionary(entries) => format!("{:?}", meaning(entries)),
        Attribute::Symbol(name) => format!("@{name}"),
        Attribute::Opaque(name) if name.contains("mesh") => "a mesh".into(),
        Attribute::Type(ty) => ty.to_string(),
        Attribute::Unit => "true".into(),
        Attribute::Bool(flag) => flag.to_string(),
        _ if let Some(number) = value.float() => number.to_string(),
        _ if let Some(text) = value.text() => text.into(),
        _ if let Some(integers) = value.integers() => format!("{integers:?}"),
        _ if let Some(rows) = value.rows() => format!("{rows:?}"),
        Attribute::List(items) => format!("{:?}", Vec::from_iter(items.iter().map(spelled))),
        _ => format!("{value:?}"),
    }
}

fn is_default(name: &str, value: &str) -> bool {
    let is_all = |item: &str| {
        let mut items = value.split(['[', ']', ',', ' ', '"']).filter(|item| !item.is_empty());
        items.all(|found| found == item)
    };
    match name {
        "api_version" => is_all("1"),
        "compare_type" => is_all("NOTYPE"),
        "precision_config" | "mode" => is_all("DEFAULT"),
        "padding" | "window_reversal" | "atol" | "rtol" | "ulps" | "version" => is_all("0"),
        "index_vector_dim" => is_all("0"),
        "window_strides" | "base_dilations" | "window_dilations" => is_all("1"),
        "lhs_dilation" | "rhs_dilation" => is_all("1"),
        "dimension" => is_all("-1"),
        // VHLO keeps the type of a channel only for transfers, where it follows from the op.
        "type" => true,
        "handle" => is_all("0"),
        _ => ["", "[]", "{}", "false"].contains(&value),
    }
}
