//! The `leaseq` binary.

fn main() -> std::process::ExitCode {
    leaseq::cli::main()
}
