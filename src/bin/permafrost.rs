//! The `permafrost` program. The Python package runs the same command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    datafusion_permafrost::cli::main(std::env::args_os())
}
