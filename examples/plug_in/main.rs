//! millrace with two stages of one's own. Try: cargo run --example plug_in -- test -c examples/plug_in/millrace.yaml

mod stages;

fn main() -> std::process::ExitCode {
    let mut registry = millrace::interceptor::Registry::default();
    stages::register(&mut registry);
    millrace::cli::main(registry)
}
