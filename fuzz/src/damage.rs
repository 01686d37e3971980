//! Damage that leaves a file readable more often than a random byte does, and so reaches further.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

const NUMBERS: [i64; 20] = [
    0,
    1,
    2,
    3,
    4,
    -1,
    -2,
    33,
    64,
    1 << 16,
    1 << 26,
    1 << 29,
    i32::MAX as i64,
    i32::MIN as i64,
    1 << 32,
    1 << 52,
    1 << 57,
    1 << 62,
    i64::MAX,
    i64::MIN,
];
const ELEMENTS: [&str; 12] =
    ["i1", "i4", "i8", "ui8", "i32", "i64", "ui64", "bf16", "f32", "f64", "complex<f32>", "index"];

/// For each family of supported ops, its dialects and its names.
static FAMILIES: LazyLock<Vec<[Vec<String>; 2]>> = LazyLock::new(|| {
    let words =
        |cell: &str| cell.split(',').map(|word| word.trim_matches([' ', '`']).into()).collect();
    let family = |row: &str| match row.split('|').collect::<Vec<_>>()[..] {
        [_, dialects, ops, _] => Some([dialects, ops].map(words)),
        _ => None,
    };
    frontend::dialects::markdown().lines().filter_map(family).collect()
});

/// The same seed does the same damage.
pub fn damage(input: &[u8], seed: u32) -> Vec<u8> {
    let mut dice = Dice(DefaultHasher::new());
    seed.hash(&mut dice.0);
    match input {
        [] => Vec::new(),
        _ if input.iter().filter(|byte| **byte < b'\t').count() > input.len() / 64 => {
            binary(input, &mut dice)
        }
        _ => text(input, &mut dice),
    }
}

struct Dice(DefaultHasher);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        bound.hash(&mut self.0);
        self.0.finish() as usize % bound
    }

    fn pick<'i, T>(&mut self, items: &'i [T]) -> &'i T {
        &items[self.below(items.len())]
    }
}

/// Overwrites a field with an extreme, with a neighbouring value, or with another field.
fn binary(input: &[u8], dice: &mut Dice) -> Vec<u8> {
    let width = (*dice.pick(&[1, 1, 4, 4, 8])).min(input.len());
    let [to, from] = [(); 2].map(|_| dice.below(input.len() / width) * width);
    let mut output = input.to_vec();
    match dice.below(4) {
        0 => output.copy_within(from..from + width, to),
        1 => output[to] = output[to].wrapping_add_signed(*dice.pick(&[-4, -2, -1, 1, 2, 4])),
        _ => output[to..to + width].copy_from_slice(&dice.pick(&NUMBERS).to_le_bytes()[..width]),
    }
    output
}

/// Changes one token, or every copy of it so that the types still agree.
fn text(input: &[u8], dice: &mut Dice) -> Vec<u8> {
    let tokens = tokens(input);
    let like = |dice: &mut Dice, is_wanted: &dyn Fn(&[u8]) -> bool| {
        let start = dice.below(tokens.len());
        (start..tokens.len()).chain(0..start).find(|&i| is_wanted(tokens[i])).unwrap_or(start)
    };
    let is_element = |token: &[u8]| ELEMENTS.iter().any(|name| name.as_bytes() == token);
    let (position, new) = match dice.below(11) {
        0..4 => {
            let number = dice.pick(&NUMBERS).to_string();
            (like(dice, &|token| token[0].is_ascii_digit()), number.into_bytes())
        }
        4 => (like(dice, &is_element), dice.pick(&ELEMENTS).as_bytes().to_vec()),
        5 => {
            // One size or item more or fewer.
            let position = like(dice, &|token| token == b"x" || token == b",");
            let item = tokens[position.saturating_sub(1)..=position].concat();
            let start = tokens[..position.saturating_sub(1)].iter().map(|t| t.len()).sum();
            let new = item.repeat(*dice.pick(&[0, 0, 2]));
            let (before, after) = input.split_at(start);
            let count = *dice.pick(&[1, usize::MAX]);
            return [before, &replaced(after, &item, &new, count)].concat();
        }
        6 | 7 => {
            let is_in = |[dialects, _]: &[Vec<String>; 2], token: &[u8]| {
                dialects.iter().any(|dialect| dialect.as_bytes() == token)
            };
            let is_dialect =
                |token: &[u8]| matches!(token, b"tf" | b"tfl" | b"stablehlo" | b"chlo");
            let position = like(dice, &is_dialect);
            let families = FAMILIES.iter().filter(|family| is_in(family, tokens[position]));
            let names: Vec<_> = families.flat_map(|[_, names]| names).collect();
            if names.is_empty() || position + 2 >= tokens.len() {
                return binary(input, dice);
            }
            (position + 2, dice.pick(&names).as_bytes().to_vec())
        }
        _ => {
            let position = dice.below(tokens.len());
            let old = tokens[position][0];
            let is_similar = |token: &[u8]| {
                token[0].is_ascii_alphabetic() == old.is_ascii_alphabetic()
                    && (token[0] == b'%') == (old == b'%')
            };
            (position, tokens[like(dice, &is_similar)].to_vec())
        }
    };
    let everywhere = dice.below(3) == 0;
    let is_changed = |i: usize| i == position || everywhere && tokens[i] == tokens[position];
    let pieces = (0..tokens.len()).map(|i| if is_changed(i) { &new[..] } else { tokens[i] });
    pieces.collect::<Vec<_>>().concat()
}

/// Numbers, names and single bytes. The `x` after a size stands alone.
fn tokens(mut input: &[u8]) -> Vec<&[u8]> {
    let (mut tokens, mut follows_size) = (Vec::new(), false);
    while let [first, rest @ ..] = input {
        let run = |is_part: fn(&u8) -> bool| 1 + rest.iter().take_while(|b| is_part(b)).count();
        let length = match first {
            b'x' if follows_size => 1,
            b'0'..=b'9' => run(u8::is_ascii_digit),
            b'%' | b'a'..=b'z' | b'A'..=b'Z' => run(|b| b.is_ascii_alphanumeric() || *b == b'_'),
            b' ' => run(|byte| *byte == b' '),
            _ => 1,
        };
        follows_size = first.is_ascii_digit() || *first == b'?';
        tokens.extend(input.split_off(..length));
    }
    tokens
}

fn replaced(input: &[u8], old: &[u8], new: &[u8], count: usize) -> Vec<u8> {
    let [input, old, new] = [input, old, new].map(String::from_utf8_lossy);
    input.replacen(&*old, &new, count).into_bytes()
}
