fn main() -> std::process::ExitCode {
    lidarscope::cli::main()
}
