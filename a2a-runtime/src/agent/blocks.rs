//! An agent whose methods are in several impl blocks. No macro sees them all, so constants check them together.

use super::definition::Definition;

/// The methods of a further block. `B` is a type that the block declares, and the main block names.
pub trait Block<B> {
    fn definers() -> &'static [fn(&mut Definition)];
}

pub struct Outline {
    pub module: &'static str,
    /// What no other block may have too, such as `skill quote` or `default`.
    pub names: &'static [&'static str],
}

/// The place of a module's block among an agent's.
pub const fn place_of(outlines: &[Outline], module: &str) -> Option<usize> {
    let mut place = 0;
    while place < outlines.len() {
        if are_equal(outlines[place].module, module) {
            return Some(place);
        }
        place += 1;
    }
    None
}

/// Whether a block before that of this module has the name. Only the later of the two is then reported.
pub const fn is_taken(outlines: &[Outline], module: &str, name: &str) -> bool {
    match place_of(outlines, module) {
        Some(place) => any_has(outlines.split_at(place).0, name),
        None => false,
    }
}

pub const fn any_has(mut outlines: &[Outline], name: &str) -> bool {
    while let [outline, later @ ..] = outlines {
        let mut names = outline.names;
        while let [first, rest @ ..] = names {
            if are_equal(first, name) {
                return true;
            }
            names = rest;
        }
        outlines = later;
    }
    false
}

/// `==` cannot be used in a constant.
const fn are_equal(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    if a.len() != b.len() {
        return false;
    }
    while let ([a_rest @ .., a_last], [b_rest @ .., b_last]) = (a, b) {
        if *a_last != *b_last {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    true
}
