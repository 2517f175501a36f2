//! A volume that is really full. Mounting one needs root.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::{KEYED_ROWS, config, keyed, sink};
use crate::cluster::Cluster;
use crate::support::{Server, eventually};

struct Volume(PathBuf);

impl Volume {
    fn mount(path: PathBuf) -> Self {
        std::fs::create_dir(&path).unwrap();
        let mounted =
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs"]).arg(&path).status();
        assert!(mounted.unwrap().success(), "this test needs root");
        Self(path)
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn a_full_volume_gives_503_and_recovers_by_itself_and_drains_after_a_restart() {
    let cluster = Cluster::shared();
    let table = cluster.create("full", "f");
    cluster.tool(&format!("disable {table}"));
    let mut server = Server::prepare(
        &(config("{}", &[sink(&cluster.native(), &table, KEYED_ROWS)]) + "spool: {waitForRoom: 100ms}"),
    );
    let volume = Volume::mount(server.path("millrace-data"));
    std::fs::write(volume.0.join("somebody else's"), vec![1; 1 << 20]).unwrap();
    server.launch();

    let body = "x".repeat(20_000);
    // Each has a dead letter too, which needs room before any can be freed.
    let post =
        |server: &Server, number: usize| server.post(json!([keyed(&number.to_string(), &body), {"body": "no key"}]));
    let fill = |server: &Server, from: usize| {
        let (end, refusal) =
            (from..).map(|number| (number, post(server, number))).find(|(_, answer)| answer.status != 200).unwrap();
        assert!(refusal.status == 503 && refusal.text.contains("No space left"), "{refusal:?}");
        end
    };
    let first_end = fill(&server, 0);
    std::fs::remove_file(volume.0.join("somebody else's")).unwrap();
    let end = fill(&server, first_end);
    assert!(first_end > 20 && end > first_end + 20, "{first_end} {end}");
    // Takes the last free blocks.
    std::fs::write(volume.0.join("crumbs"), vec![1; 1 << 20]).unwrap_err();

    server.kill();
    server.launch();
    cluster.tool(&format!("enable {table}"));
    server.wait_until_delivered();
    assert_eq!((cluster.count(&table), server.metric("dead_letters", &[])), ((end, end), end as f64));
    // More than the volume holds, so segments must be freed on the way.
    (end..end + 300).for_each(|number| eventually("room", || (post(&server, number).status == 200).then_some(())));
    server.wait_until_delivered();
    assert_eq!(cluster.count(&table), (end + 300, end + 300));
}
