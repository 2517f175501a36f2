//! Just enough of a Kubernetes API server to go away, hang and return. It grants what the chart's role does.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Server, eventually};

const CONFIG_MAPS: &str = "/api/v1/namespaces/shop/configmaps";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Health {
    #[default]
    Up,
    /// Closes every connection.
    Away,
    /// Keeps its connections, and says nothing on them.
    Hung,
}

#[derive(Default)]
struct State {
    health: Health,
    config_map: Option<Value>,
    version: u64,
    watchers: Vec<TcpStream>,
    neglected: Vec<TcpStream>,
    events: Vec<Value>,
}

pub struct ApiServer {
    address: String,
    state: Arc<Mutex<State>>,
}

impl ApiServer {
    /// Also points `server` at it.
    pub fn start(server: &mut Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let api = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = api.state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| _ = answer(stream, &state)));
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", api.address)}}],
            "users": [{"name": "test", "user": {}}],
        });
        server.write("kubeconfig", kubeconfig.to_string());
        let variables = [
            ("KUBECONFIG", "kubeconfig"),
            ("HTTPS_PROXY", ""),
            ("https_proxy", ""),
            ("MILLRACE_CONFIG_MAP", "settings"),
            ("MILLRACE_POD_NAME", "web-0"),
            ("MILLRACE_POD_UID", "pod-uid"),
            ("MILLRACE_POD_NAMESPACE", "shop"),
        ];
        server.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
        api
    }

    pub fn set_health(&self, health: Health) {
        let state = &mut *self.state.lock().unwrap();
        state.health = health;
        match health {
            Health::Up => {}
            Health::Away => state.watchers.clear(),
            Health::Hung => state.neglected.append(&mut state.watchers),
        }
    }

    /// `contents` has the ConfigMap's `data` and `binaryData`.
    pub fn apply(&self, mut contents: Value) {
        let state = &mut *self.state.lock().unwrap();
        state.version += 1;
        let version = state.version.to_string();
        contents["metadata"] =
            json!({"name": "settings", "namespace": "shop", "uid": "map-uid", "resourceVersion": version});
        state.watchers.iter().for_each(|watcher| notify(watcher, "MODIFIED", &contents));
        state.config_map = Some(contents);
    }

    pub fn delete(&self) {
        let state = &mut *self.state.lock().unwrap();
        let deleted = state.config_map.take().unwrap();
        state.watchers.iter().for_each(|watcher| notify(watcher, "DELETED", &deleted));
    }

    /// Waits for that many.
    pub fn events(&self, count: usize) -> Vec<Value> {
        eventually("Events", || Some(self.state.lock().unwrap().events.clone()).filter(|events| events.len() >= count))
    }
}

fn notify(mut watcher: &TcpStream, kind: &str, object: &Value) {
    _ = watcher.write_all(format!("{}\n", json!({"type": kind, "object": object})).as_bytes());
}

fn answer(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_selected = path == CONFIG_MAPS && query.contains("fieldSelector=metadata.name%3Dsettings");
    let failure = |code: u16, reason: &str| (code, json!({"status": "Failure", "code": code, "reason": reason}));

    let mut state = state.lock().unwrap();
    let (status, answer) = match state.health {
        Health::Away => return Ok(()),
        Health::Hung => {
            state.neglected.push(stream);
            return Ok(());
        }
        Health::Up if is_selected && query.contains("watch=true") => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
            let is_behind = !query.split('&').any(|pair| pair == format!("resourceVersion={}", state.version));
            state.config_map.iter().filter(|_| is_behind).for_each(|newest| notify(&stream, "MODIFIED", newest));
            state.watchers.push(stream);
            return Ok(());
        }
        Health::Up if is_selected => {
            let metadata = json!({"resourceVersion": state.version.to_string()});
            (200, json!({"metadata": metadata, "items": state.config_map.as_slice()}))
        }
        Health::Up if path == format!("{CONFIG_MAPS}/settings") => {
            state.config_map.clone().map_or(failure(404, "NotFound"), |found| (200, found))
        }
        Health::Up if path == "/api/v1/namespaces/shop/events" => {
            state.events.push(serde_json::from_slice(&body)?);
            (201, serde_json::from_slice(&body)?)
        }
        Health::Up => failure(403, "Forbidden"),
    };
    stream.write_all(format!("HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{answer}").as_bytes())
}
