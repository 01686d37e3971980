//! The native code generator of hlolift.
