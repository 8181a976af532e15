//! A way to the server that a test can break.

use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use wasmill_tests::Scratch;
use wasmill_tests::s3::Prefix;

#[derive(Default)]
struct State {
    is_down: bool,
    clients: Vec<TcpStream>,
}

pub struct Proxy {
    endpoint: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    /// It cuts each connection once the server has sent `limit` bytes on it.
    pub fn start(s3: &Prefix, limit: u64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let (state, server) = (Arc::<Mutex<State>>::default(), s3.server);
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if !state.is_down {
                    let server = TcpStream::connect(&server.address).unwrap();
                    forward(&client, &server, u64::MAX);
                    forward(&server, &client, limit);
                    state.clients.push(client);
                }
            }
        });
        Proxy { endpoint, state }
    }

    /// Leads the commands of `dir` through it.
    pub fn serve(&self, dir: Scratch) -> Scratch {
        dir.with_env([("AWS_ENDPOINT_URL_S3", &self.endpoint)])
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().clients.len()
    }

    /// While it is down, it closes every connection.
    pub fn set_down(&self, is_down: bool) {
        let mut state = self.state.lock().unwrap();
        state.is_down = is_down;
        for client in &state.clients {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

fn forward(from: &TcpStream, to: &TcpStream, limit: u64) {
    let (from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let _ = io::copy(&mut from.take(limit), &mut to);
        to.shutdown(Shutdown::Both)
    });
}
