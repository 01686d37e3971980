//! The custom ops that detectors and MediaPipe's models use. The options of MediaPipe's are the bytes of a C struct.

use hlo::{Error, Result, require};

use super::flexbuffer;
use crate::source::{Attribute, Op};

/// Its options are a map.
const DETECTION: &str = "TFLite_Detection_PostProcess";

/// A field of 32 bits, and the cases of an enum from its first number on.
type Field = (&'static str, usize, &'static [&'static str]);

const WINDOW: [Field; 6] = [
    ("padding", 1, &["SAME", "VALID"]),
    ("stride_w", 0, &[]),
    ("stride_h", 0, &[]),
    ("filter_width", 0, &[]),
    ("filter_height", 0, &[]),
    ("fused_activation_function", 0, &["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]),
];

/// Each op's code, and how many of those fields it reads.
const KNOWN: [(&str, usize); 3] =
    [("Convolution2DTransposeBias", 3), ("MaxPoolingWithArgmax2D", 6), ("MaxUnpooling2D", 5)];

/// Gives a `tfl.custom` that is one of them a name of its own, and its options as attributes.
pub fn recognize(op: &mut Op, options: &[u8]) -> Result<()> {
    let code = op.attributes.text("custom_code").unwrap_or_default();
    if code == DETECTION {
        let malformed = || Error::new(format!("{DETECTION}: its options are no FlexBuffer map"));
        for (name, value) in flexbuffer::map(options).ok_or_else(malformed)?.0 {
            // LiteRT reads any number as the kind that it needs.
            let is_real = name.ends_with("_scale") || name.ends_with("_threshold");
            let value = match value {
                Attribute::Float(x) if is_real => Attribute::Float((x as f32).into()),
                Attribute::Float(x) => Attribute::Integer(x as i64),
                other => other,
            };
            op.attributes.push(name, value);
        }
        op.name = format!("tfl.{DETECTION}").into();
        return Ok(());
    }
    let Some(&(code, count)) = KNOWN.iter().find(|(known, _)| *known == code) else {
        return Ok(());
    };
    let (expected, found) = (4 * count, options.len());
    require!(found >= expected, "{code}: expected {expected} bytes of options, found {found}");
    for (&(name, first, cases), &bytes) in WINDOW[..count].iter().zip(options.as_chunks().0) {
        let number = i32::from_le_bytes(bytes);
        let value = match cases.get((number as usize).wrapping_sub(first)) {
            _ if cases.is_empty() => Some(Attribute::Integer(number.into())),
            case => case.map(|&case| Attribute::Keyword(case.into())),
        };
        let unknown = || Error::new(format!("{code}: `{name}` has the unknown value {number}"));
        op.attributes.push(name, value.ok_or_else(unknown)?);
    }
    op.name = format!("tfl.{code}").into();
    Ok(())
}

/// As [`recognize`], for MLIR text, which spells the options `#tfl<const_bytes : "0x01...">`.
pub fn recognize_spelled(op: &mut Op) -> Result<()> {
    let options = match op.attributes.get("custom_option") {
        Some(Attribute::Opaque(spelling)) => spelling.rsplit('"').nth(1).map(const_hex::decode),
        _ => None,
    };
    recognize(op, &options.and_then(Result::ok).unwrap_or_default())
}
