//! The integration tests of hlolift.
