//! The whole server on a disk whose fsync fails for a while.

use std::ops::ControlFlow;
use std::sync::Arc;

use millrace::config::load::{Origin, load_from_host};
use millrace::interceptor::Registry;
use millrace::options::Address;
use millrace::runtime::instance::Instance;
use millrace::runtime::supervisor::Supervisor;
use millrace::sinks::hbase::embedded;

use crate::simulated::SimulatedDisk;
use crate::support::{agent, try_post};

#[test]
fn a_failing_fsync_gives_503_and_stores_nothing_and_needs_no_restart() {
    let (disk, data_dir) = (SimulatedDisk::default(), tempfile::tempdir().unwrap());
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let registry = Arc::new(Registry::default());
    let loaded = load_from_host(&Origin::default(), &registry).unwrap();
    let (supervisor, addresses) = (Supervisor::default(), [("http".to_owned(), Address::loopback(0))]);
    let instance = runtime.block_on(async {
        let prepared = supervisor.prepare(&loaded.config, &addresses).await.unwrap();
        let instance = Instance::open(Arc::new(disk.clone()), data_dir.path(), loaded, registry).await.unwrap();
        supervisor.apply(&instance, prepared);
        instance
    });
    let url = format!("http://{}", supervisor.address_of("http").unwrap());
    let post = |body: &str| try_post(&agent(), &url, &[], format!("[{{body: {body}}}]").as_bytes()).unwrap();

    assert_eq!(post("before").status, 200);
    disk.state().syncs_fail = true;
    for answer in [post("refused"), post("refused")] {
        assert_eq!(answer.status, 503);
        assert!(
            answer.text.contains("injected fsync failure") && answer.headers.contains_key("retry-after"),
            "{answer:?}"
        );
    }
    disk.state().syncs_fail = false;
    assert_eq!(post("after").status, 200);

    runtime.block_on(instance.drained());
    let mut bodies = Vec::new();
    let scanned = embedded::scan(data_dir.path(), "events", b"", |cell| {
        bodies.push(String::from_utf8(cell.value.into()).unwrap());
        ControlFlow::Continue(())
    });
    scanned.unwrap();
    bodies.sort();
    assert_eq!(bodies, ["after", "before"]);
}
