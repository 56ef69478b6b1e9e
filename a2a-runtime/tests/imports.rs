//! Imports point one way. These tests read the crate's source as `rustfmt` leaves it, without its test modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each room may import only those before it.
const ROOMS: [&str; 21] = [
    "causes",
    "lock",
    "user_agent",
    "otel",
    "protocol",
    "limits",
    "store",
    "agent",
    "task",
    "input",
    "machine",
    "clock",
    "random",
    "budget",
    "push",
    "model",
    "upgrade",
    "seal",
    "engine",
    "server",
    "client",
];
const PURE_ROOMS: [&str; 3] = ["task", "input", "machine"];
const IMPURE: [&str; 4] = ["tokio", "Timestamp::now", "Instant::now", "SystemTime"];

#[test]
fn no_files_import_each_other_in_a_circle() {
    fn visit<'a>(file: &'a str, imports: &'a Imports, trail: &mut Vec<&'a str>, done: &mut BTreeSet<&'a str>) {
        if let Some(start) = trail.iter().position(|earlier| *earlier == file) {
            panic!("{} imports {file}", trail[start..].join(" imports "));
        }
        if done.insert(file) {
            trail.push(file);
            imports[file].iter().for_each(|next| visit(next, imports, trail, done));
            trail.pop();
        }
    }
    let (imports, mut done) = (imports(), BTreeSet::new());
    imports.keys().for_each(|file| visit(file, &imports, &mut Vec::new(), &mut done));
}

#[test]
fn no_room_imports_one_above_it() {
    let height = |file: &str| {
        let place = ROOMS.iter().position(|known| *known == room(file));
        place.unwrap_or_else(|| panic!("{file} is in no room, so add its folder to `ROOMS`"))
    };
    for (file, imported) in imports().iter().filter(|(file, _)| *file != "crate") {
        for other in imported {
            assert!(height(other) <= height(file), "{file} imports {other}, which is above it");
        }
    }
}

#[test]
fn the_pure_rooms_use_no_runtime_and_read_no_clock() {
    for (file, code) in sources().iter().filter(|(file, _)| PURE_ROOMS.contains(&room(file))) {
        for name in IMPURE {
            assert!(!code.contains(name), "{file} uses `{name}`");
        }
    }
}

#[test]
fn a_mod_rs_only_declares_and_re_exports() {
    let sources = sources();
    for (file, code) in sources.iter().filter(|(file, _)| *file != "crate" && is_folder(&sources, file)) {
        for line in code.lines().filter(|line| line.starts_with(char::is_alphabetic)) {
            let is_allowed = ["mod ", "use "].iter().any(|keyword| after_keyword(line, keyword).is_some());
            assert!(is_allowed, "the mod.rs of {file} holds `{line}`, which belongs in a file of its own");
        }
    }
}

/// The code of each file by its module's path, as in `crate::task::record`.
type Sources = BTreeMap<String, String>;
/// The other files that each file names.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn room(file: &str) -> &str {
    file.split("::").nth(1).unwrap_or_default()
}

fn is_folder(sources: &Sources, file: &str) -> bool {
    let prefix = format!("{file}::");
    sources.keys().any(|other| other.starts_with(&prefix))
}

fn sources() -> Sources {
    fn add(module: String, file: &Path, sources: &mut Sources) {
        let code = without_comments_and_tests(&std::fs::read_to_string(file).unwrap());
        for name in code.lines().filter_map(|line| after_keyword(line, "mod ")?.strip_suffix(';')) {
            let places = [format!("{name}.rs"), format!("{name}/mod.rs")].map(|place| file.with_file_name(place));
            add(format!("{module}::{name}"), places.iter().find(|place| place.exists()).unwrap(), sources);
        }
        sources.insert(module, code);
    }
    let mut sources = Sources::new();
    add("crate".into(), &Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lib.rs"), &mut sources);
    sources
}

fn without_comments_and_tests(text: &str) -> String {
    let (mut lines, mut code) = (text.lines(), String::new());
    while let Some(line) = lines.next() {
        if line == "#[cfg(test)]" {
            lines.find(|line| !line.starts_with(' ') && line.ends_with([';', '}']));
        } else if !line.trim_start().starts_with("//") {
            code.extend([line, "\n"]);
        }
    }
    code
}

/// The rest of a line that begins with this keyword, whatever its visibility.
fn after_keyword<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    let visibilities = ["", "pub ", "pub(crate) ", "pub(super) "];
    visibilities.iter().find_map(|visibility| line.trim_start().strip_prefix(visibility)?.strip_prefix(keyword))
}

/// Every path in a `use`, and every other path that begins with `crate` or `super`.
fn paths(code: &str) -> Vec<String> {
    let (mut lines, mut paths) = (code.lines(), Vec::new());
    while let Some(line) = lines.next() {
        let Some(mut tree) = after_keyword(line, "use ").map(String::from) else {
            let words = line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
            paths.extend(
                words.filter(|word| word.starts_with("crate::") || word.starts_with("super::")).map(Into::into),
            );
            continue;
        };
        while !tree.ends_with(';') {
            tree += lines.next().unwrap();
        }
        let mut prefixes = Vec::new();
        for piece in tree.split_inclusive(['{', '}', ',', ';']) {
            let (text, mark) = piece.split_at(piece.len() - 1);
            match (text.split_whitespace().next(), mark) {
                (prefix, "{") => prefixes.push(prefix.unwrap_or_default()),
                (Some(last), _) => paths.push(prefixes.concat() + last),
                (None, _) => {}
            }
            if mark == "}" {
                prefixes.pop();
            }
        }
    }
    paths
}

/// The file that defines what `path` names in the module `from`, through any re-exports. `None` for another crate's.
fn resolve(sources: &Sources, from: &str, path: &str) -> Option<String> {
    let mut file = from.to_string();
    for (index, name) in path.split("::").enumerate() {
        let child = format!("{file}::{name}");
        match name {
            "crate" => file = name.into(),
            "super" => file.truncate(file.rfind("::")?),
            "self" | "*" => {}
            _ if sources.contains_key(&child) => file = child,
            _ if index == 0 => return None,
            _ if !is_folder(sources, &file) => break,
            _ => {
                let export =
                    paths(&sources[&file]).into_iter().find(|export| export.ends_with(&format!("::{name}")))?;
                // A macro is exported from the root under its own path.
                return if export == path { None } else { resolve(sources, &file, &export) };
            }
        }
    }
    Some(file)
}

fn imports() -> Imports {
    let sources = sources();
    let imported_by = |file: &String| {
        let named = paths(&sources[file]).into_iter().filter_map(|path| resolve(&sources, file, &path));
        named.filter(|other| other != file).collect()
    };
    sources.keys().map(|file| (file.clone(), imported_by(file))).collect()
}
