//! A TCP proxy that injects the faults of a network.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    Pass,
    /// They come a byte at a time.
    Trickle,
    Vanish,
}

pub struct Proxy {
    pub address: String,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    replies: Mutex<Replies>,
    clients: Mutex<Vec<TcpStream>>,
    bytes_sent: AtomicUsize,
}

impl Proxy {
    pub fn to(target: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("localhost:{}", listener.local_addr().unwrap().port());
        let shared = Arc::<Shared>::default();
        let proxy = Self { address, shared: shared.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&target) else { continue };
                shared.clients.lock().unwrap().push(client.try_clone().unwrap());
                for (from, to, is_reply) in [(&client, &server, false), (&server, &client, true)] {
                    let (from, to, shared) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    std::thread::spawn(move || {
                        let _ = shared.forward(&from, &to, is_reply);
                        let _ = to.shutdown(Shutdown::Both);
                    });
                }
            }
        });
        proxy
    }

    pub fn set_replies(&self, replies: Replies) {
        *self.shared.replies.lock().unwrap() = replies;
    }

    pub fn close_connections(&self) {
        for client in self.shared.clients.lock().unwrap().drain(..) {
            let _ = client.shutdown(Shutdown::Both);
        }
    }

    /// Towards the server.
    pub fn bytes_sent(&self) -> usize {
        self.shared.bytes_sent.load(Ordering::Relaxed)
    }
}

impl Shared {
    fn forward(&self, mut from: &TcpStream, mut to: &TcpStream, is_reply: bool) -> io::Result<()> {
        to.set_nodelay(true)?;
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from.read(&mut buffer)? {
            let treatment = if is_reply { *self.replies.lock().unwrap() } else { Replies::Pass };
            self.bytes_sent.fetch_add(if is_reply { 0 } else { length }, Ordering::Relaxed);
            match treatment {
                Replies::Pass => to.write_all(&buffer[..length])?,
                Replies::Vanish => {}
                Replies::Trickle => {
                    for byte in buffer[..length].chunks(1) {
                        std::thread::sleep(Duration::from_millis(2));
                        to.write_all(byte)?;
                    }
                }
            }
        }
        Ok(())
    }
}
