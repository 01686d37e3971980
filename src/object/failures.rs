//! The code that says why a check failed, in an object's header and in its Rust wrapper. It reads
//! the [`Failure`] that the call has left at the first aligned address of its scratch memory.

use hlo::ElementType;
use runtime::abi::{ALIGNMENT, Failure, Status};
use runtime::object::{Check, Description};

const WORDS: usize = size_of::<Failure>() / size_of::<u64>();

/// The function `NAME_failure`, if the model has checks.
pub fn in_c(Description { name, checks, .. }: &Description) -> String {
    if checks.is_empty() {
        return String::new();
    }
    let case = |(number, check): (usize, &Check)| {
        let (mut pattern, mut arguments) = (String::from("%s"), String::new());
        let mut values = check.values.iter().zip(1..);
        for piece in check.pieces() {
            arguments += &format!(", {}", c_string(&piece));
            let Some((ty, word)) = values.next() else { break };
            let (conversion, value) = match ty.0.element {
                ElementType::F64 => ("%.9g", format!("reals[{word}]")),
                ElementType::U64 => ("%llu", format!("(unsigned long long)words[{word}]")),
                _ => ("%lld", format!("(long long)words[{word}]")),
            };
            pattern += &format!("{conversion}%s");
            arguments += &format!(", {value}");
        }
        format!("    case {number}: return snprintf(text, size, \"{pattern}\"{arguments});\n")
    };
    let cases: String = checks.iter().enumerate().map(case).collect();
    let exceeded = match checks.iter().any(|check| check.bounds_a_size) {
        false => String::new(),
        true => format!(
            "
/* A size that depends on the data is beyond its bound. It is otherwise as HLOLIFT_CHECK_FAILED. */
#ifndef HLOLIFT_SIZE_EXCEEDED
#define HLOLIFT_SIZE_EXCEEDED ((hlolift_status){})
#endif
",
            Status::SizeExceeded as i32
        ),
    };
    format!(
        "{exceeded}
#if __STDC_HOSTED__
#include <stdio.h>
#include <string.h>

/* After HLOLIFT_CHECK_FAILED, writes the cause and its place as snprintf does. scratch is as that
   call left it. */
static inline int {name}_failure(const void *scratch, char *text, size_t size) {{
  const char *record = (const char *)scratch + (0 - (uintptr_t)scratch) % {ALIGNMENT};
  int64_t words[{WORDS}];
  double reals[{WORDS}];
  memcpy(words, record, sizeof words);
  memcpy(reals, record, sizeof reals);
  switch (words[0]) {{
{cases}    default: return -1;
  }}
}}
#endif
"
    )
}

/// Octal escapes end by themselves, and leave no quote, trigraph or line break.
fn c_string(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"?\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// An arm of the wrapper's `match` on the status, if the model has checks.
pub fn in_rust(Description { checks, .. }: &Description) -> String {
    if checks.is_empty() {
        return String::new();
    }
    let arm = |(number, check): (usize, &Check)| {
        let mut values = check.values.iter().zip(1..).map(|(ty, word)| match ty.0.element {
            ElementType::F64 => format!(" + &f64::from_bits(word({word})).to_string()"),
            ElementType::U64 => format!(" + &word({word}).to_string()"),
            _ => format!(" + &(word({word}) as i64).to_string()"),
        });
        let term = |piece: String| format!(" + {piece:?}{}", values.next().unwrap_or_default());
        let terms: String = check.pieces().into_iter().map(term).collect();
        format!("                    {number} => String::new(){terms},\n")
    };
    let arms: String = checks.iter().enumerate().map(arm).collect();
    let (failed, exceeded) = (Status::CheckFailed as i32, Status::SizeExceeded as i32);
    let (statuses, error) = match checks.iter().any(|check| check.bounds_a_size) {
        false => (failed.to_string(), "Error::CallFailed".into()),
        true => (
            format!("status @ ({failed} | {exceeded})"),
            format!("[Error::CallFailed, Error::SizeExceeded][usize::from(status == {exceeded})]"),
        ),
    };
    format!(
        "            {statuses} => {{
                let record = &self.scratch[scratch.addr().wrapping_neg() % {ALIGNMENT}..];
                let word = |n: usize| u64::from_ne_bytes(record[8 * n..][..8].try_into().unwrap());
                Err({error}(match word(0) {{
{arms}                    _ => unreachable!(),
                }}))
            }}
"
    )
}
