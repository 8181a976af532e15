//! Stands between a job and its server, and breaks a commit.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use wasmill_tests::postgres::Database;
use wasmill_tests::wait_until;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// The job loses its connection. The server hears nothing, and keeps the transaction open.
    LostRequest,
    /// The server commits, and the job loses its connection.
    LostReply,
    /// Neither side hears any more.
    Silence,
}

#[derive(Default)]
struct State {
    fault: Option<Fault>,
    /// The server's ends of broken connections.
    held: Vec<TcpStream>,
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn start(db: &Database) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("postgres://postgres@{}/{}", listener.local_addr().unwrap(), db.name);
        let (state, port) = (Arc::<Mutex<State>>::default(), db.port);
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, state) =
                    (TcpStream::connect(("127.0.0.1", port)).unwrap(), shared.clone());
                thread::spawn(move || forward(client, server, &state));
            }
        });
        Proxy { url, state }
    }

    /// Calls `cause`, and waits until that has led to a commit with `fault`.
    pub fn break_commit(&self, fault: Fault, cause: impl FnOnce()) {
        self.state.lock().unwrap().fault = Some(fault);
        cause();
        wait_until("the job commits", || self.state.lock().unwrap().fault.is_none());
    }

    /// Lets the server know that the broken connections have gone.
    pub fn release(&self) {
        for server in self.state.lock().unwrap().held.drain(..) {
            let _ = server.shutdown(Shutdown::Both);
        }
    }
}

fn forward(mut client: TcpStream, mut server: TcpStream, state: &Mutex<State>) {
    let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    [&from, &to].iter().for_each(|stream| stream.set_nodelay(true).unwrap());
    thread::spawn(move || std::io::copy(&mut from, &mut to));
    let mut buffer = vec![0; 1 << 16];
    while let Ok(len @ 1..) = client.read(&mut buffer) {
        let mut state = state.lock().unwrap();
        let fault = state.fault.take_if(|_| buffer[..len].ends_with(b"COMMIT\0"));
        if matches!(fault, Some(Fault::LostRequest | Fault::LostReply)) {
            client.shutdown(Shutdown::Both).unwrap();
        }
        if matches!(fault, None | Some(Fault::LostReply)) {
            let _ = server.write_all(&buffer[..len]);
        }
        if fault.is_some() {
            return state.held.push(server);
        }
    }
    let _ = server.shutdown(Shutdown::Both);
}
