//! A TCP proxy that injects the faults of a network. Servers that a reply names get a proxy too, so native RPC goes
//! through it as well.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How the cluster's servers name themselves.
const HOST: &[u8] = b"localhost";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Replies {
    #[default]
    Pass,
    /// They come a few bytes at a time.
    Trickle,
    Vanish,
}

pub struct Proxy {
    pub address: String,
    shared: Arc<Shared>,
}

/// Keeps what clients have sent from the server, even after they hang up. Dropping it lets that land.
pub struct Delay(Arc<AtomicBool>);

#[derive(Default)]
struct Shared {
    replies: Mutex<Replies>,
    /// While set, a connection that sends something waits until the flag is raised.
    delay: Mutex<Option<Arc<AtomicBool>>>,
    clients: Mutex<Vec<TcpStream>>,
    /// Our port for each server's.
    ports: Mutex<HashMap<u16, u16>>,
    bytes_sent: AtomicUsize,
    delayed: AtomicUsize,
}

impl Proxy {
    pub fn to(target: String) -> Self {
        let shared = Arc::<Shared>::default();
        let port = shared.port_for(target.rsplit_once(':').unwrap().1.parse().unwrap());
        Self { address: format!("localhost:{port}"), shared }
    }

    pub fn set_replies(&self, replies: Replies) {
        *self.shared.replies.lock().unwrap() = replies;
    }

    /// Delays whatever is sent while `during` runs. Later connections pass.
    pub fn delay(&self, during: impl FnOnce()) -> Delay {
        let delay = Delay(Arc::default());
        *self.shared.delay.lock().unwrap() = Some(delay.0.clone());
        during();
        *self.shared.delay.lock().unwrap() = None;
        delay
    }

    /// Connections that are delayed now.
    pub fn delayed(&self) -> usize {
        self.shared.delayed.load(Ordering::Relaxed)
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

impl Drop for Delay {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn port_for(self: &Arc<Self>, target: u16) -> u16 {
        *self.ports.lock().unwrap().entry(target).or_insert_with(|| {
            let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
            let port = listener.local_addr().unwrap().port();
            std::thread::spawn(move || listener.incoming().flatten().for_each(|client| shared.connect(client, target)));
            port
        })
    }

    fn connect(self: &Arc<Self>, client: TcpStream, target: u16) {
        let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { return };
        self.clients.lock().unwrap().push(client.try_clone().unwrap());
        for (from, to, is_reply) in [(&client, &server, false), (&server, &client, true)] {
            let (from, to, shared) = (from.try_clone().unwrap(), to.try_clone().unwrap(), self.clone());
            std::thread::spawn(move || {
                let _ = to.set_nodelay(true);
                let _ = if is_reply { shared.forward_replies(&from, &to) } else { shared.forward_requests(&from, &to) };
                let _ = to.shutdown(Shutdown::Both);
            });
        }
    }

    fn forward_requests(&self, mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        let (mut buffer, mut was_delayed) = (vec![0; 1 << 16], false);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            self.bytes_sent.fetch_add(length, Ordering::Relaxed);
            let delay = self.delay.lock().unwrap().clone();
            if let Some(is_over) = delay.filter(|_| !was_delayed) {
                was_delayed = true;
                self.delayed.fetch_add(1, Ordering::Relaxed);
                while !is_over.load(Ordering::Relaxed) {
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
            to.write_all(&buffer[..length])?;
        }
        if was_delayed {
            // A region server drops the calls of a client that has gone.
            std::thread::sleep(Duration::from_secs(2));
            self.delayed.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(())
    }

    fn forward_replies(self: &Arc<Self>, mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from.read(&mut buffer)? {
            self.redirect(&mut buffer[..length]);
            for piece in buffer[..length].chunks(length.div_ceil(64)) {
                let treatment = *self.replies.lock().unwrap();
                match treatment {
                    Replies::Pass => to.write_all(piece)?,
                    // Passing a later reply after a lost one is not something that TCP does.
                    Replies::Vanish => return io::copy(&mut from, &mut io::sink()).map(drop),
                    Replies::Trickle => {
                        std::thread::sleep(Duration::from_millis(2));
                        to.write_all(piece)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Replaces the port after a server's name, spelled as text or in a protobuf. All ephemeral ports take five
    /// digits or three bytes, so no length changes.
    fn redirect(self: &Arc<Self>, reply: &mut [u8]) {
        for start in memchr::memmem::find_iter(reply, HOST).map(|found| found + HOST.len()).collect::<Vec<_>>() {
            match &mut reply[start..] {
                [b':', rest @ ..] if rest.len() >= 5 => {
                    if let Some(port) = str::from_utf8(&rest[..5]).ok().and_then(|digits| digits.parse().ok()) {
                        rest[..5].copy_from_slice(self.port_for(port).to_string().as_bytes());
                    }
                }
                [0x10, rest @ ..] => {
                    if let Ok(port @ 16_384..65_536) = prost::decode_length_delimiter(&*rest) {
                        prost::encode_length_delimiter(self.port_for(port as u16).into(), &mut &mut *rest).unwrap();
                    }
                }
                _ => {}
            }
        }
    }
}
