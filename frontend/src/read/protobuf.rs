//! Declares protocol buffers as structs that `prost` decodes.
//!
//! A map is a list of entries and a `oneof` is optional fields, which is the same on the wire.

macro_rules! structs {
    ($($name:ident { $($field:ident: $ty:ty = $tag:tt ($($kind:tt)*),)* })*) => {
        $(
            #[derive(prost::Message)]
            pub struct $name {
                $(#[prost($($kind)*, tag = $tag)] pub $field: $ty,)*
            }
        )*
    };
}

pub(crate) use structs;
