//! The source of a safe Rust interface to an object. Its types settle every fixed size, so a call
//! checks only the lengths of tensors with open sizes, and the range of elements under 8 bits.

use hlo::ElementType;
use runtime::object::Description;

use super::ports::{Port, Ports};

/// What differs between a model that stands alone and one with a host from the runtime crate.
struct Hosting {
    items: &'static str,
    field: &'static str,
    constructor: &'static str,
    value: &'static str,
    pointer: &'static str,
    failure: &'static str,
}

const ALONE: Hosting = Hosting {
    items: "",
    field: "",
    constructor: "new()",
    value: "",
    pointer: "::std::ptr::null()",
    failure: "format!(\"status {status}\")",
};

const WITH_RUNTIME: Hosting = Hosting {
    items: "
/// Threads and library calls, which any number of models can share.
#[derive(Clone)]
pub struct Host(::std::sync::Arc<::hlolift_runtime::object::Host>);

#[allow(dead_code, unsafe_code)]
impl Host {
    /// By default there is a thread for each usable core. Custom calls come from `library`.
    pub fn new(
        library: &::hlolift_runtime::Library,
        threads: Option<usize>,
    ) -> ::hlolift_runtime::Result<Self> {
        // SAFETY: the description ends in a zero byte.
        let description = unsafe { ::std::ffi::CStr::from_ptr(&raw const DESCRIPTION) };
        Ok(Self(::hlolift_runtime::object::Host::new(description, library, threads)?.into()))
    }
}
",
    field: "    host: Host,\n",
    constructor: "new(host: &Host)",
    value: "            host: host.clone(),\n",
    pointer: "self.host.0.as_ptr()",
    failure: "{ let _ = status; ::hlolift_runtime::object::Host::last_error() }",
};

/// What open sizes add.
#[derive(Default)]
struct Opening {
    declared_sizes: &'static str,
    declared_bytes: &'static str,
    errors: &'static str,
    messages: &'static str,
    parameter: &'static str,
    measuring: &'static str,
    allocating: &'static str,
    sizes: &'static str,
    bytes: &'static str,
}

const OPEN: Opening = Opening {
    declared_sizes: "        sizes: *const Sizes,\n",
    declared_bytes: "        scratch_bytes: usize,\n",
    errors: "    /// The model does not take these sizes.
    BadSizes,
    /// This tensor's slice does not have the length that the sizes give it.
    WrongLength(&'static str),
    /// The scratch memory for these sizes cannot be allocated.
    OutOfMemory,
",
    messages: r#"            Self::BadSizes => f.write_str("the model does not take these sizes"),
            Self::WrongLength(name) => write!(f, "the length of {name} does not suit the sizes"),
            Self::OutOfMemory => f.write_str("cannot allocate the memory for these sizes"),
"#,
    parameter: "        sizes: Sizes,\n",
    measuring: "        let shapes = sizes.measure()?;\n",
    allocating: "        // The memory of a rare huge call is given back.
        let bytes = shapes.scratch_bytes;
        if !(bytes..=bytes.saturating_mul(4).max(64 << 20)).contains(&self.scratch.len()) {
            self.scratch = Vec::new();
            self.scratch.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory)?;
            self.scratch.resize(bytes, 0);
        }
",
    sizes: "&sizes, ",
    bytes: "bytes, ",
};

pub fn text(description: &Description, uses_runtime: bool) -> String {
    let Description { name, cpu, .. } = description;
    let Hosting { items, field, constructor, value, pointer, failure } =
        if uses_runtime { WITH_RUNTIME } else { ALONE };
    let ports = Ports::new(description);
    let failed_checks = super::failures::in_rust(description);
    let mut shapes: String = ports.all().filter(|port| !port.ty.is_open()).map(shape).collect();
    let (opening, scratch_bytes, allocates) = match ports.is_open() {
        false => (Opening::default(), description.scratch_bytes, "Allocates all that calls need."),
        true => {
            (OPEN, 0, "A call allocates only if its sizes need other scratch memory than it finds.")
        }
    };
    if ports.is_open() {
        shapes += &super::sizes::in_rust(name, &ports);
    }
    if ports.is_open() || ports.finds_shapes() {
        shapes += super::sizes::EXTENT;
    }
    let (answer, answering) = if ports.finds_shapes() { ("Found", "found") } else { ("()", "()") };
    if ports.finds_shapes() {
        shapes += &super::sizes::found_in_rust(&ports);
    }
    let Opening {
        declared_sizes,
        declared_bytes,
        errors,
        messages,
        parameter,
        measuring,
        allocating,
        sizes,
        bytes,
    } = opening;
    let (errors, messages) = match description.checks.iter().any(|check| check.bounds_a_size) {
        false => (errors.into(), messages.into()),
        true => (
            format!(
                "{errors}    /// A size that depends on the data is beyond its bound, as this says.\n    SizeExceeded(String),\n"
            ),
            format!("{messages}            Self::SizeExceeded(cause) => f.write_str(cause),\n"),
        ),
    };
    let (mut fields, mut values) = (String::from(field), String::from(value));
    for (port, variable) in ports.variables.iter().zip(&description.variables) {
        let (identifier, offset) = (&port.identifier, variable.offset);
        fields +=
            &format!("    /// `{}`\n    pub {identifier}: Box<{}>,\n", port.comment(), array(port));
        values += &format!(
            "            // SAFETY: the object has the first value there.
            {identifier}: unsafe {{
                let first = (&raw const INITIAL).add({offset}).cast();
                ::std::slice::from_raw_parts(first, {}).to_vec().try_into().unwrap()
            }},\n",
            port.length()
        );
    }
    for (port, argument) in ports.arguments.iter().zip(&description.arguments) {
        shapes.extend(argument.start.map(|offset| start(name, port, offset)));
    }
    let Call { parameters, statements, inputs, outputs } = Call::new(description, &ports);
    let (input_count, output_count) = (inputs.len(), outputs.len());
    let (inputs, outputs) = (inputs.join(", "), outputs.join(", "));
    format!(
        r#"// Generated by hlolift. Do not edit.

{shapes}
#[allow(dead_code, unsafe_code)]
unsafe extern "C" {{
    #[link_name = "{name}_call"]
    fn call(
{declared_sizes}        inputs: *const *const u8,
        outputs: *const *mut u8,
        scratch: *mut u8,
{declared_bytes}        host: *const ::std::ffi::c_void,
    ) -> i32;
    #[link_name = "{name}_description"]
    static DESCRIPTION: ::std::ffi::c_char;
    #[link_name = "{name}_initial"]
    static INITIAL: u8;
}}

/// Why a call failed.
#[allow(dead_code)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {{
    /// The processor is less than {cpu}.
    UnsupportedCpu,
    /// This tensor has an element outside the range of its type.
    OutOfRange(&'static str),
    /// A library call or one of the model's checks failed, and said this.
    CallFailed(String),
{errors}}}

impl ::std::fmt::Display for Error {{
    fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {{
        match self {{
            Self::UnsupportedCpu => f.write_str("this processor cannot run code for {cpu}"),
            Self::OutOfRange(name) => write!(f, "an element of {{name}} is out of range"),
            Self::CallFailed(cause) => f.write_str(cause),
{messages}        }}
    }}
}}

impl ::std::error::Error for Error {{}}
{items}
/// One caller's scratch memory and variables.
#[derive(Clone)]
pub struct Model {{
    scratch: Vec<u8>,
{fields}}}

#[allow(unsafe_code, clippy::new_without_default, clippy::too_many_arguments)]
impl Model {{
    /// {allocates}
    pub fn {constructor} -> Self {{
        Self {{
            scratch: vec![0; {scratch_bytes}],
{values}        }}
    }}

    /// Runs the model. Tensors are row-major, and a donated argument becomes its result in place.
    pub fn call(
        &mut self,
{parameter}{parameters}    ) -> Result<{answer}, Error> {{
{measuring}{statements}{allocating}        let inputs: [*const u8; {input_count}] = [{inputs}];
        let outputs: [*mut u8; {output_count}] = [{outputs}];
        let (scratch, host) = (self.scratch.as_mut_ptr(), {pointer});
        // SAFETY: each buffer has the type that the code was compiled for, and each output is
        // borrowed exclusively.
        match unsafe {{ call({sizes}inputs.as_ptr(), outputs.as_ptr(), scratch, {bytes}host) }} {{
            0 => Ok({answering}),
            1 => Err(Error::UnsupportedCpu),
{failed_checks}            status => Err(Error::CallFailed({failure})),
        }}
    }}
}}
"#
    )
}

#[derive(Default)]
struct Call {
    parameters: String,
    statements: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl Call {
    fn new(description: &Description, ports: &Ports) -> Self {
        let (mut call, mut donors) = (Self::default(), vec![None; ports.results.len()]);
        for (port, argument) in ports.arguments.iter().zip(&description.arguments) {
            let identifier = &port.identifier;
            call.check_range(port, identifier);
            if let Some(result) = argument.donated_to {
                donors[result] = Some(identifier.clone());
                call.parameter(port, "&mut ");
                call.statements += &format!(
                    "        let {identifier}: *mut u8 = {identifier}.as_mut_ptr().cast();\n"
                );
                call.inputs.push(format!("{identifier}.cast_const()"));
            } else {
                call.parameter(port, "&");
                call.inputs.push(format!("{identifier}.as_ptr().cast()"));
            }
        }
        for (port, donor) in ports.results.iter().zip(donors) {
            if donor.is_none() {
                call.parameter(port, "&mut ");
            }
            call.outputs.push(donor.unwrap_or(format!("{}.as_mut_ptr().cast()", port.identifier)));
        }
        for port in &ports.variables {
            call.check_range(port, &format!("self.{}", port.identifier));
            call.outputs.push(format!("self.{}.as_mut_ptr().cast()", port.identifier));
        }
        if ports.finds_shapes() {
            call.statements += "        // SAFETY: it holds only integers.\n        let mut found: Found = unsafe { ::std::mem::zeroed() };\n";
            call.outputs.push("(&raw mut found).cast()".into());
        }
        call
    }

    fn parameter(&mut self, port: &Port, reference: &str) {
        let identifier = &port.identifier;
        self.parameters += &format!("        {identifier}: {reference}{},\n", array(port));
        if port.ty.is_open() {
            self.statements += &format!(
                "        if {identifier}.len() != shapes.{identifier}.length {{\n            \
                 return Err(Error::WrongLength(\"{identifier}\"));\n        }}\n"
            );
        }
    }

    /// The code may rely on the unused bits of a narrow element being its extension.
    fn check_range(&mut self, port: &Port, place: &str) {
        let element = port.ty.element;
        if element.bits() < 8 && element != ElementType::Bool {
            let count = 1 << element.bits();
            let low = if element.is_signed() { -count / 2 } else { 0 };
            self.statements += &format!(
                "        if !{place}.iter().all(|element| ({low}..{}).contains(element)) {{
            return Err(Error::OutOfRange(\"{}\"));
        }}\n",
                low + count,
                port.identifier
            );
        }
    }
}

fn array(port: &Port) -> String {
    match port.ty.is_open() {
        true => format!("[{}]", port.scalar().1),
        false => format!("[{}; {}]", port.scalar().1, port.length()),
    }
}

fn start(name: &str, port: &Port, offset: usize) -> String {
    let (identifier, comment, array, length) =
        (&port.identifier, port.comment(), array(port), port.length());
    format!(
        r#"/// The stored value of `{comment}`
#[allow(dead_code, unsafe_code)]
pub fn start_{identifier}() -> Box<{array}> {{
    unsafe extern "C" {{
        #[link_name = "{name}_start"]
        static START: u8;
    }}
    // SAFETY: the object has the value there.
    let values = unsafe {{ ::std::slice::from_raw_parts((&raw const START).add({offset}).cast(), {length}) }};
    values.to_vec().try_into().unwrap()
}}
"#
    )
}

fn shape(port: &Port) -> String {
    let (comment, rank, shape) = (port.comment(), port.ty.rank(), port.shape());
    let constant = |name: String| {
        format!(
            "/// `{comment}`\n#[allow(dead_code)]\npub const {name}_SHAPE: [usize; {rank}] = [{shape}];\n"
        )
    };
    port.prefixes().map(constant).collect()
}
