use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::support::{Server, eventually};
use crate::{EMBEDDED, config};

type Certified = CertifiedKey<KeyPair>;

fn certificate() -> Certified {
    rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap()
}

fn install(server: &Server, certified: &Certified) {
    server.write("tls.crt", certified.cert.pem());
    server.write("tls.key", certified.signing_key.serialize_pem());
}

fn is_taken_over_tls(server: &Server, trusted: &Certified, identity: Option<&Certified>) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.cert.der().clone()).unwrap();
    #[expect(deprecated, reason = "the one provider that is built in will do")]
    let builder = ClientConfig::builder().with_root_certificates(roots);
    let config = match identity {
        None => builder.with_no_client_auth(),
        Some(own) => {
            let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
            builder.with_client_auth_cert(vec![own.cert.der().clone()], key).unwrap()
        }
    };
    let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let (mut stream, mut line) = (StreamOwned::new(connection, TcpStream::connect(&server.ingest).unwrap()), [0; 12]);
    let sent = stream.write_all(b"POST / HTTP/1.1\r\nhost: x\r\ncontent-length: 4\r\n\r\n[{}]");
    sent.and_then(|()| stream.read_exact(&mut line)).is_ok() && line == *b"HTTP/1.1 200"
}

#[test]
fn a_certificate_is_replaced_without_a_restart_and_a_broken_one_is_not() {
    let mut server = Server::prepare(&config("{tls: {certFile: tls.crt, keyFile: tls.key}}", EMBEDDED, ""));
    let (old, new) = (certificate(), certificate());
    install(&server, &old);
    server.launch();
    assert!(is_taken_over_tls(&server, &old, None) && !is_taken_over_tls(&server, &new, None));
    assert!(crate::support::try_post(&crate::support::agent(), &server.url(), &[], b"[]").is_err());

    server.write("tls.crt", new.cert.pem());
    eventually("the mismatch to be noticed", || {
        assert!(is_taken_over_tls(&server, &old, None));
        server.log().contains("the key does not fit the certificate").then_some(())
    });
    install(&server, &new);
    eventually("the new certificate", || is_taken_over_tls(&server, &new, None).then_some(()));
}

#[test]
fn mutual_tls_admits_only_clients_of_the_given_authority() {
    let mut server =
        Server::prepare(&config("{tls: {certFile: tls.crt, keyFile: tls.key, clientCaFile: ca.crt}}", EMBEDDED, ""));
    let (own, client) = (certificate(), certificate());
    install(&server, &own);
    server.write("ca.crt", client.cert.pem());
    server.launch();
    assert_eq!(
        [Some(&client), Some(&certificate()), None].map(|identity| is_taken_over_tls(&server, &own, identity)),
        [true, false, false]
    );
}

#[test]
fn bearer_tokens_are_required_and_rotate_and_are_never_logged() {
    let mut server = Server::prepare(&config("{bearerTokenFile: tokens}", EMBEDDED, ""));
    server.write("tokens", "\u{FEFF}first-secret\r\n\r\nsecond-secret\r\n");
    server.launch();
    let status = |value| server.post_with(&[("authorization", value)], "[{}]").status;
    assert_eq!(
        ["Bearer first-secret", "bearer second-secret", "Bearer first", "Bearer ", "Basic first-secret"].map(status),
        [200, 200, 401, 401, 401]
    );
    assert_eq!(server.post("[{}]").headers["www-authenticate"], "Bearer");
    server.write("tokens", "second-secret");
    eventually("the first token to end", || (status("Bearer first-secret") == 401).then_some(()));
    assert_eq!(status("Bearer second-secret"), 200);
    assert!(!server.log().contains("-secret"));
}

#[test]
fn what_an_interceptor_masked_is_in_no_dead_letter_and_nowhere_on_disk() {
    let source = "{interceptors: [{type: search_replace, searchPattern: 'pin=[0-9]+', replaceString: 'pin=*'}, \
        {type: regex_extractor, regex: '^day (.+)', serializers: [{name: day, type: millis, pattern: yyyy}]}]}";
    let server = Server::start(&config(source, "{hbase: {embedded: true}, spec: 'attr2hbase(\"t\")'}", ""));
    server.post(crate::events(["day pin=31415926", "no key pin=31415926"]));
    eventually("both dead letters", || (server.metric("dead_letters", &[]) == 2.0).then_some(()));
    let files =
        server.path("millrace-data/spool").read_dir().unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let stored = String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    assert!(stored.contains("day pin=*") && stored.contains("no key pin=*") && !stored.contains("31415926"));
}
