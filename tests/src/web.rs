//! A web server on loopback for lookups to ask, with a thread for each connection.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};

/// A response with a body. `status` may have further header lines behind it.
pub fn response(status: &str, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

/// Makes a response from a request's target and its head.
type Handler = dyn Fn(&str, &str) -> String + Send + Sync;

#[derive(Default)]
struct State {
    targets: Vec<String>,
    connections: Vec<TcpStream>,
    is_held: bool,
    is_stopped: bool,
}

/// It stops when it is dropped.
pub struct WebServer {
    /// Where it listens.
    pub address: SocketAddr,
    handler: Arc<Handler>,
    state: Arc<(Mutex<State>, Condvar)>,
    acceptor: Option<JoinHandle<()>>,
}

impl WebServer {
    /// `handler` gets each request's target and head.
    pub fn start(handler: impl Fn(&str, &str) -> String + Send + Sync + 'static) -> Self {
        let (address, handler) = (([127, 0, 0, 1], 0).into(), Arc::new(handler));
        let mut server = WebServer { address, handler, state: Arc::default(), acceptor: None };
        server.start_again();
        server
    }

    /// Listens on its address again.
    pub fn start_again(&mut self) {
        let listener = TcpListener::bind(self.address).unwrap();
        self.address = listener.local_addr().unwrap();
        self.state.0.lock().unwrap().is_stopped = false;
        let (handler, state) = (self.handler.clone(), self.state.clone());
        self.acceptor = Some(thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut locked = state.0.lock().unwrap();
                if locked.is_stopped {
                    return;
                }
                locked.connections.push(stream.try_clone().unwrap());
                let (handler, state) = (handler.clone(), state.clone());
                thread::spawn(move || serve(&stream, &*handler, &state));
            }
        }));
    }

    /// Closes its port and its connections.
    pub fn stop(&mut self) {
        let Some(acceptor) = self.acceptor.take() else { return };
        self.state.0.lock().unwrap().is_stopped = true;
        // That wakes the acceptor.
        let _ = TcpStream::connect(self.address);
        acceptor.join().unwrap();
        for stream in self.state.0.lock().unwrap().connections.drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// While it is held, it reads requests and answers none.
    pub fn hold(&self, is_held: bool) {
        self.state.0.lock().unwrap().is_held = is_held;
        self.state.1.notify_all();
    }

    /// The targets of its requests so far.
    pub fn targets(&self) -> Vec<String> {
        self.state.0.lock().unwrap().targets.clone()
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        self.stop();
        self.hold(false);
    }
}

fn serve(mut stream: &TcpStream, handler: &Handler, (state, changed): &(Mutex<State>, Condvar)) {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    loop {
        let head = Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty())).join("\n");
        let Some(target) = head.split(' ').nth(1) else { break };
        let mut locked = state.lock().unwrap();
        locked.targets.push(target.to_owned());
        drop(changed.wait_while(locked, |state| state.is_held));
        if stream.write_all(handler(target, &head).as_bytes()).is_err() {
            break;
        }
    }
    let peer = stream.peer_addr().ok();
    state.lock().unwrap().connections.retain(|other| other.peer_addr().ok() != peer);
}
