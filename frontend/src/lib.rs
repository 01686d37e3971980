//! The model readers and dialect lowerings of hlolift.
