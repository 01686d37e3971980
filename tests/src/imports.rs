//! Imports run one way: no top-level folder of modules, in any crate, is in a cycle.
//!
//! Paths are found among the tokens of the source, so those in macros count too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("imports::run_one_way", run_one_way),
        Trial::test("imports::the_front_end_has_layers", the_front_end_has_layers),
        Trial::test("imports::cycles_are_found", cycles_are_found),
    ]
}

fn run_one_way() -> Result<(), Failed> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = command.current_dir(env!("CARGO_MANIFEST_DIR")).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let workspace: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut found = Vec::new();
    for package in workspace["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        let source = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src");
        found.extend(cycles(&source).iter().map(|cycle| format!("{name}: {cycle}")));
    }
    if found.is_empty() { Ok(()) } else { Err(found.join("\n").into()) }
}

/// So that a new format needs nothing of `lower`, and a new dialect nothing of the readers.
fn the_front_end_has_layers() -> Result<(), Failed> {
    let graph = graph(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../frontend/src"));
    for module in ["source", "read", "lower", "math"] {
        for (imported, file) in &graph[module] {
            assert!(["source", "limits"].contains(&&**imported), "{file:?} imports `{imported}`");
        }
    }
    Ok(())
}

fn cycles_are_found() -> Result<(), Failed> {
    let with = |back: &str| {
        let source = tempfile::tempdir().unwrap();
        for (file, text) in [
            (
                "lib.rs",
                "mod a; mod b; mod c; mod d; pub use a::{Own, inner::X as Y}; pub use d::*;",
            ),
            ("a/mod.rs", "mod inner; use super::b::B;"),
            ("a/inner.rs", "use super::Own; macro_rules! shout { () => {} }"),
            ("b.rs", "fn f() { crate::c::g() }"),
            ("c/mod.rs", "mod deep;"),
            ("c/deep.rs", back),
            ("d.rs", "pub struct Starred(crate::Own);"),
        ] {
            let path = source.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        cycles(source.path())
    };
    assert_eq!(
        with("use crate::a::Own;"),
        [
            "a (a/mod.rs) -> b (b.rs) -> c (c/deep.rs) -> a",
            "c (c/deep.rs) -> a (a/mod.rs) -> b (b.rs) -> c"
        ]
    );
    for back in [
        "use crate::{c::{self, g}, Own};",
        "use super::super::Y;",
        "mod tests { use super::super::super::a; }",
        "use crate::Starred;",
        "use crate::*; fn f(_: Own) {}",
        "fn f<'t>() { ('\"', \"\\\"\", $crate::shout!()) }",
    ] {
        assert_eq!(with(back).len(), 2, "{back}");
    }
    for harmless in [
        "// crate::a\n /* crate::a */ const S: &str = \"crate::a\";",
        "const S: &str = r#\"\" crate::a \"\"#;",
        "use super::a; use crate::c::{g, a};",
        "mod tests { use super::super::a; }",
    ] {
        assert_eq!(with(harmless), [""; 0], "{harmless}");
    }
    Ok(())
}

/// For each top-level module, those that it imports, and a file that does.
type Graph = BTreeMap<String, BTreeMap<String, PathBuf>>;

/// The shortest cycle through each folder of `source` that is in one.
fn cycles(source: &Path) -> Vec<String> {
    let graph = graph(source);
    let cycle = |start: &String| {
        let (mut paths, mut met) = (VecDeque::from([(start, String::new())]), BTreeSet::new());
        while let Some((module, path)) = paths.pop_front() {
            for (next, file) in &graph[module] {
                let path = format!("{path}{module} ({}) -> ", file.display());
                if next == start {
                    return Some(path + start);
                }
                paths.extend(met.insert(next).then_some((next, path)));
            }
        }
        None
    };
    graph.keys().filter(|module| source.join(module).is_dir()).filter_map(cycle).collect()
}

fn graph(source: &Path) -> Graph {
    let read = |file: &Path| tokens(&fs::read_to_string(source.join(file)).unwrap());
    let root = ["lib.rs", "main.rs"].map(Path::new).into_iter().find(|f| source.join(f).exists());
    let root = read(root.expect("a crate has a root"));
    let top = |file: &Path| {
        let first = Path::new(file.iter().next().unwrap());
        first.file_stem().unwrap().to_string_lossy().into_owned()
    };
    let is_declared = |name: &str| root.windows(2).any(|pair| pair == ["mod", name]);
    let mut files = rust_files(source, Path::new(""));
    files.retain(|file| is_declared(&top(file)));
    let files: Vec<_> = files.iter().map(|file| (top(file), file, read(file))).collect();

    // What each name at the root of the crate belongs to.
    let (mut owners, mut starred) = (BTreeMap::new(), BTreeSet::new());
    for item in root.split(|token| token == ";") {
        let path = item.iter().skip_while(|token| *token != "use").skip(1);
        let path = Vec::from_iter(path.skip_while(|t| ["crate", "self", "::"].contains(&&***t)));
        let Some(&module) = path.first().filter(|first| is_declared(first)) else { continue };
        for (at, &name) in path.iter().enumerate() {
            if name == "*" {
                starred.insert(module);
            } else if path.get(at + 1).is_none_or(|next| [",", "}"].contains(&&***next)) {
                owners.insert(name, module);
            }
        }
    }
    for (module, _, tokens) in &files {
        const ITEMS: [&str; 7] = ["const", "enum", "fn", "static", "struct", "trait", "type"];
        for three in tokens.windows(3) {
            let is_public = three[0] == "pub" && ITEMS.contains(&&*three[1]);
            if three[0] == "macro_rules" || is_public && starred.contains(module) {
                owners.entry(&three[2]).or_insert(module);
            }
        }
    }
    owners.extend(files.iter().map(|(module, ..)| (module, module)));

    let mut graph = Graph::new();
    for (module, file, tokens) in &files {
        let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
        let imports = graph.entry(module.clone()).or_default();
        for name in names_from_root(tokens, depth) {
            if let Some(&owner) = owners.get(name).filter(|owner| **owner != module) {
                imports.entry(owner.clone()).or_insert_with(|| file.to_path_buf());
            }
        }
    }
    graph
}

fn rust_files(source: &Path, folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(source.join(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if source.join(&path).is_dir() {
            files.extend(rust_files(source, &path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// The names that a module, `depth` levels down, looks up at the root of its crate.
fn names_from_root(tokens: &[String], depth: usize) -> Vec<&String> {
    let token = |at: usize| tokens.get(at).map_or("", String::as_str);
    // For each open brace, whether it starts a module.
    let (mut names, mut braces) = (Vec::new(), Vec::new());
    for at in 0..tokens.len() {
        let length = match token(at) {
            "{" => {
                braces.push(at >= 2 && token(at - 2) == "mod");
                continue;
            }
            "}" => {
                braces.pop();
                continue;
            }
            "crate" => 1,
            "super" => depth + braces.iter().filter(|&&is_module| is_module).count(),
            _ => continue,
        };
        let is_step = |step| token(at + 2 * step) == token(at) && token(at + 2 * step + 1) == "::";
        if !(0..length).all(is_step) {
            continue;
        }
        match &tokens[at + 2 * length..] {
            [star, ..] if star == "*" => names.extend(tokens),
            group @ [brace, ..] if brace == "{" => {
                let mut level = 0;
                for pair in group.windows(2) {
                    level += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
                    match (level, &*pair[0]) {
                        (0, _) => break,
                        (1, "{" | ",") => names.push(&pair[1]),
                        _ => {}
                    }
                }
            }
            rest => names.extend(rest.first()),
        }
    }
    names.retain(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_'));
    names
}

/// Words, `::` and single marks, less comments, strings and characters.
fn tokens(mut text: &str) -> Vec<String> {
    let after = |text: &str, start: usize, end: &str| {
        text[start..].find(end).map_or(text.len(), |at| start + at + end.len())
    };
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let word = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let hashes = text[word..].len() - text[word..].trim_start_matches('#').len();
        let is_raw =
            ["r", "br", "cr"].contains(&&text[..word]) && text[word + hashes..].starts_with('"');
        let length = match first {
            _ if first.is_whitespace() => first.len_utf8(),
            _ if is_raw => after(text, word + hashes + 1, &format!("\"{}", "#".repeat(hashes))),
            '/' if text.starts_with("//") => after(text, 2, "\n"),
            '/' if text.starts_with("/*") => after(text, 2, "*/"),
            '\'' if text.starts_with("'\\") => after(text, 3, "'"),
            '\'' if text.chars().nth(2) == Some('\'') => after(text, 1, "'"),
            '"' => {
                let mut end = 1;
                while text.as_bytes()[end] != b'"' {
                    end += 1 + usize::from(text.as_bytes()[end] == b'\\');
                }
                end + 1
            }
            _ => {
                let length = if text.starts_with("::") { 2 } else { word.max(first.len_utf8()) };
                tokens.push(text[..length].into());
                length
            }
        };
        text = &text[length..];
    }
    tokens
}
