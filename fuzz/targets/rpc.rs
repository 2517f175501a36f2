#![no_main]

libfuzzer_sys::fuzz_target!(|reply: &[u8]| millrace::sinks::hbase::read_rpc_reply(reply));
