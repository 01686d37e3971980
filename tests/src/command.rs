//! The `hlolift` command, run as a user runs it.

use std::path::Path;
use std::process::{Command, Output};

/// With this variable set, the test binary is the `hlolift` command.
pub const AS_COMMAND: &str = "HLOLIFT_TEST_AS_COMMAND";

pub struct Outcome(pub Output);

pub fn command() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(AS_COMMAND, "1");
    command
}

pub fn hlolift(folder: &Path, words: &[&str]) -> Outcome {
    Outcome(command().current_dir(folder).args(words).output().unwrap())
}

impl Outcome {
    #[track_caller]
    pub fn success(&self) -> String {
        assert!(self.0.status.success(), "{}", String::from_utf8_lossy(&self.0.stderr));
        String::from_utf8_lossy(&self.0.stdout).into()
    }

    #[track_caller]
    pub fn refusal(&self) -> String {
        let message = String::from_utf8_lossy(&self.0.stderr).into();
        assert_eq!(self.0.status.code(), Some(1), "{message}");
        message
    }

    #[track_caller]
    pub fn refuses_with(&self, cause: &str) {
        assert!(self.refusal().contains(cause), "{}", self.refusal());
    }
}
