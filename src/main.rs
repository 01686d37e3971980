//! The `hlolift` command.

fn main() -> std::process::ExitCode {
    hlolift::cli::main()
}
