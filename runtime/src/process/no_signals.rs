//! Windows has no signals to put off.

use std::io;
use std::process::{Child, ExitStatus};

pub struct Deferral(());

impl Deferral {
    pub fn new() -> io::Result<Self> {
        Ok(Self(()))
    }

    pub fn wait_for(&self, child: &mut Child) -> io::Result<ExitStatus> {
        child.wait()
    }
}
