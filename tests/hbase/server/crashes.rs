use super::{UNIQUE_ROWS, assert_stored_once, config, numbered, sink};
use crate::cluster::{Cluster, free_port};
use crate::support::Server;
use crate::support::load::Load;

/// Kills the server a few times, each at a moment when it is busy.
fn crash_repeatedly(server: &mut Server, load: &Load) {
    for _ in 0..4 {
        load.wait_for(load.acknowledged() + fastrand::u64(100..600));
        server.kill();
        server.launch();
    }
}

#[test]
fn crashes_and_a_stopped_gateway_lose_and_repeat_nothing() {
    let cluster = Cluster::shared();
    let (table, port) = (cluster.create("crashes", "f"), free_port());
    let gateway = cluster.start_gateway_on(port, "");
    let mut server =
        Server::start(&config("{}", &[sink(&format!("thrift: '{}'", gateway.address()), &table, UNIQUE_ROWS)]));
    let load = Load::start(&server.url(), 4, numbered);
    crash_repeatedly(&mut server, &load);
    drop(gateway);
    crash_repeatedly(&mut server, &load);
    let _gateway = cluster.start_gateway_on(port, "");
    crash_repeatedly(&mut server, &load);
    let numbers = load.finish();
    server.wait_until_delivered();
    assert_stored_once(&cluster, &table, &numbers);
}

#[test]
fn crashes_while_regions_move_and_split_lose_and_repeat_nothing() {
    let cluster = Cluster::shared();
    let table = cluster.create("moving", "f 8");
    let mut server = Server::start(&config("{}", &[sink(&cluster.native(), &table, UNIQUE_ROWS)]));
    let load = Load::start(&server.url(), 4, numbered);
    load.wait_for(500);
    std::thread::scope(|scope| {
        let upheaval = scope.spawn(|| {
            for command in ["move", "split 4", "move", "split c"] {
                let (verb, key) = command.split_once(' ').unwrap_or((command, ""));
                // A region that is still opening refuses both.
                crate::cluster::wait_until(command, || {
                    cluster.try_tool(format!("{verb} {table} {key}").trim()).is_ok()
                });
            }
            crate::cluster::wait_until("both splits are done", || cluster.tool(&format!("regions {table}")).len() == 4);
        });
        while !upheaval.is_finished() {
            crash_repeatedly(&mut server, &load);
        }
    });
    let numbers = load.finish();
    server.wait_until_delivered();
    assert_stored_once(&cluster, &table, &numbers);
    assert_eq!(server.metric("dead_letters", &[]), 0.0);
}
