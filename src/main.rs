//! The `hlolift` command.

#[global_allocator]
static ALLOCATOR: hlolift::cli::Allocator = hlolift::cli::Allocator;

fn main() -> std::process::ExitCode {
    hlolift::cli::main()
}
