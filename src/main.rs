fn main() -> std::process::ExitCode {
    tercet::cli::main()
}
