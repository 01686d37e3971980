//! What an object's header and its Rust wrapper say of open sizes. Both lay out the values of the
//! symbols, and the words that `NAME_measure` writes, as structures.

use hlo::Symbol;
use hlo::open::Condition;
use runtime::abi::Status;

use super::ports::{Port, Ports, quoted};

/// A condition as a formula.
pub(crate) fn stated(condition: &Condition) -> String {
    let (constant, rest) = condition.slack.split_constant();
    let relation = if condition.is_exact { "==" } else { ">=" };
    format!("{rest} {relation} {}", -i128::from(constant))
}

fn member(port: &Port) -> String {
    match port.ty.rank() {
        0 => format!("  struct {{ size_t length; }} {};\n", port.identifier),
        rank => format!("  struct {{ size_t length, shape[{rank}]; }} {};\n", port.identifier),
    }
}

fn field(port: &Port) -> String {
    let (comment, identifier, rank) = (port.comment(), &port.identifier, port.ty.rank());
    format!("    /// `{comment}`\n    pub {identifier}: Extent<{rank}>,\n")
}

pub const EXTENT: &str = "
/// The size of a tensor.
#[allow(dead_code)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent<const RANK: usize> {
    /// Of its slice.
    pub length: usize,
    /// The outermost axis first.
    pub shape: [usize; RANK],
}
";

/// The type `NAME_found`, if a result's sizes depend on the data.
pub fn found_in_c(name: &str, ports: &Ports) -> String {
    if !ports.finds_shapes() {
        return String::new();
    }
    let members: String = ports.found().map(member).collect();
    format!(
        "/* The sizes of these results depend on the data. Each needs room for the shape that is given
   above, and a call fills the start of it, densely, and writes its real shape here. This is the
   last of the outputs. */
typedef struct {name}_found {{
{members}}} {name}_found;

"
    )
}

/// The type `Found`, for a model that has one.
pub fn found_in_rust(ports: &Ports) -> String {
    let fields: String = ports.found().map(field).collect();
    format!(
        "
/// The real shapes of the results whose sizes depend on the data. Each fills the start of its slice.
#[allow(dead_code)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {{
{fields}}}
"
    )
}

/// The types `NAME_sizes` and `NAME_shapes`, and the function from one to the other.
pub fn in_c(name: &str, ports: &Ports) -> String {
    let upper = name.to_ascii_uppercase();
    let (mut bounds, mut sizes) = (String::new(), String::new());
    for (Symbol { name: identifier, least, greatest, .. }, own) in &ports.symbols {
        let define = format!("#define {upper}_{}", identifier.to_ascii_uppercase());
        bounds += &format!("{define}_MIN {least}\n{define}_MAX {greatest}\n");
        sizes += &format!("  size_t {identifier}; /* {} */\n", quoted(own));
    }
    let conditions: String =
        ports.conditions.iter().map(|own| format!("\n   Where {own}.")).collect();

    let members: String = ports.arguments.iter().chain(&ports.results).map(member).collect();
    let status = Status::BadSizes as i32;
    format!(
        "/* The model does not take these sizes, or the scratch memory is too small for them. Nothing was
   written. */
#ifndef HLOLIFT_BAD_SIZES
#define HLOLIFT_BAD_SIZES ((hlolift_status){status})
#endif

{bounds}
/* The sizes that each call chooses, within those bounds.{conditions} */
typedef struct {name}_sizes {{
{sizes}}} {name}_sizes;

typedef struct {name}_shapes {{
  /* The memory that a call in progress needs, at any alignment and with any contents. */
  size_t scratch_bytes;
  /* A length counts the values of the tensor's C type. */
{members}}} {name}_shapes;

/* Works out the shapes for these sizes, or returns HLOLIFT_BAD_SIZES. */
hlolift_status {name}_measure(const {name}_sizes *sizes, {name}_shapes *shapes);
"
    )
}

/// The types `Sizes` and `Shapes`, and the method from one to the other.
pub fn in_rust(name: &str, ports: &Ports) -> String {
    let (mut ranges, mut sizes) = (String::new(), String::new());
    for (Symbol { name: identifier, least, greatest, .. }, own) in &ports.symbols {
        let (own, upper) = (quoted(own), identifier.to_ascii_uppercase());
        ranges += &format!(
            "/// The values that `{own}` may have.\n#[allow(dead_code)]\n\
             pub const {upper}_RANGE: ::std::ops::RangeInclusive<usize> = {least}..={greatest};\n"
        );
        sizes += &format!("    /// `{own}`\n    pub {identifier}: usize,\n");
    }
    let conditions: String =
        ports.conditions.iter().map(|own| format!("/// Where `{own}`.\n")).collect();

    let fields: String = ports.arguments.iter().chain(&ports.results).map(field).collect();
    format!(
        r#"{ranges}
/// The sizes that each call chooses.
{conditions}#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {{
{sizes}}}

/// What follows from the sizes of a call.
#[allow(dead_code)]
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shapes {{
    /// The memory that the model holds for such a call.
    pub scratch_bytes: usize,
{fields}}}

#[allow(unsafe_code)]
impl Sizes {{
    /// Works out the shapes, unless the model does not take these sizes.
    pub fn measure(&self) -> Result<Shapes, Error> {{
        unsafe extern "C" {{
            #[link_name = "{name}_measure"]
            fn measure(sizes: *const Sizes, shapes: *mut Shapes) -> i32;
        }}
        let mut shapes = ::std::mem::MaybeUninit::uninit();
        // SAFETY: the object takes these layouts, and on success has written every field.
        unsafe {{
            match measure(self, shapes.as_mut_ptr()) {{
                0 => Ok(shapes.assume_init()),
                _ => Err(Error::BadSizes),
            }}
        }}
    }}
}}
"#
    )
}
