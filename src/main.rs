fn main() -> std::process::ExitCode {
    millrace::cli::main(millrace::interceptor::Registry::default())
}
