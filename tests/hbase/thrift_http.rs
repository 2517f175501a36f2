//! The gateway in HTTP mode.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use millrace::sinks::hbase::Error;

use crate::cluster::{Cluster, state, variable};
use crate::writing::*;

pub const HTTP_MODE: &str = "hbase.regionserver.thrift.http=true";

/// Asks for `writer` and `sécret` as Knox or a load balancer would, and passes each request on to the gateway.
fn start_guard(gateway: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move |client: TcpStream| -> std::io::Result<()> {
        let (mut requests, server) = (BufReader::new(&client), TcpStream::connect(("127.0.0.1", gateway))?);
        let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
        loop {
            let head: Vec<String> =
                (&mut requests).lines().map_while(|line| line.ok().filter(|it| !it.is_empty())).collect();
            let Some(length) = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()) else {
                return Ok(());
            };
            let mut body = vec![0; length];
            requests.read_exact(&mut body)?;
            if head[0] != "POST /gateway/hbase HTTP/1.1" {
                (&client).write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")?;
            } else if !head.contains(&"authorization: Basic d3JpdGVyOnPDqWNyZXQ=".into()) {
                (&client).write_all(b"HTTP/1.1 401 No\r\nwww-authenticate: Basic\r\ncontent-length: 0\r\n\r\n")?;
            } else {
                (&server).write_all(
                    &[format!("POST / HTTP/1.1\r\n{}\r\n\r\n", head[1..].join("\r\n")).as_bytes(), &body].concat(),
                )?;
            }
        }
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = std::thread::spawn(move || serve(client)))
    });
    port
}

#[tokio::test]
async fn rows_go_over_http_with_or_without_a_password() {
    let cluster = Cluster::shared();
    let (table, gateway) = (cluster.create("http", "f m"), cluster.start_gateway(HTTP_MODE));
    let guard = format!("thrift: 'http://localhost:{}", start_guard(gateway.port));
    std::fs::write(state().join("password"), "sécret\r\n").unwrap();
    let guarded = format!("{guard}/gateway/hbase', passwordFile: password");
    let writes = [(bulk(1, 3000), 1), (bulk(2, 3000), 2)];
    let direct = client(&format!("thrift: 'http://{}'", gateway.address()));
    store(&*direct, &table, &writes[0].0, 1).await;
    store(&*client(&format!("{guarded}, user: writer")), &table, &writes[1].0, 2).await;
    assert!(sorted(cluster.scan(&table)) == versions(&writes));
    assert_eq!(put(&*direct, "absent", &rows(&["a"]), 1).await[0].error, Error::MissingTable);
    assert_eq!(direct.scan(&table, b"", b"", 3).await.unwrap().cells.len(), 3);

    for (way, cause) in [
        (format!("{guarded}, user: other"), "check `user` and the password"),
        (format!("{guard}/gateway/hbase'"), "set `user` and `passwordFile`"),
        (format!("{guard}/other'"), "check the URL"),
        (format!("thrift: 'http://{}', timeout: 4s", variable("HBASE_THRIFT")), "is not in HTTP mode"),
    ] {
        assert_says(&advice(&way, &table).await, cause);
    }
}

#[tokio::test]
async fn rows_go_over_https() {
    let cluster = Cluster::shared();
    let store_file = state().join("tls/server.jks");
    let settings = format!("hbase.thrift.ssl.enabled=true hbase.thrift.ssl.keystore.store={}", store_file.display());
    let passwords = "hbase.thrift.ssl.keystore.password=throwaway hbase.thrift.ssl.keystore.keypassword=throwaway";
    let (table, gateway) =
        (cluster.create("https", "f"), cluster.start_gateway(&format!("{HTTP_MODE} {settings} {passwords}")));
    let way = format!("thrift: 'https://{}'", gateway.address());
    store(&*client(&format!("{way}, tls: {{caFile: tls/ca.pem}}")), &table, &bulk(0, 1000), 1).await;
    assert_eq!(cluster.count(&table), (1000, 1000));
    assert_says(&advice(&way, &table).await, "set `caFile`");
}
