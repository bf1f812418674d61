//! A TCP proxy on loopback, which delays traffic and breaks connections at chosen requests.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use memchr::memmem;

/// A request is recognised by texts that its connection sends, in this order.
pub type Request = &'static [&'static str];

pub const CATALOG_COMMIT: Request = &["ducklake_snapshot VALUES", "COMMIT"];
pub const UPLOAD: Request = &["PUT /"];
pub const ANYTHING: Request = &[""];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The server never gets the request, and sees the connection close.
    Before,
    /// The server carries out the request, and its reply is lost.
    After,
    /// The server never gets the request, and goes on waiting for it.
    Unnoticed,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

struct Shared {
    server_port: u16,
    delay: Duration,
    request: Request,
    /// Given how many such requests came before.
    decide: Box<dyn Fn(usize) -> Option<Cut> + Send + Sync>,
    requests: AtomicUsize,
    cuts: AtomicUsize,
    /// Kept open until the proxy ends.
    abandoned: Mutex<Vec<TcpStream>>,
    has_ended: AtomicBool,
}

impl Proxy {
    pub fn start(
        server_port: &str,
        delay: Duration,
        request: Request,
        decide: impl Fn(usize) -> Option<Cut> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let shared = Arc::new(Shared {
            server_port: server_port.parse().unwrap(),
            delay,
            request,
            decide: Box::new(decide),
            requests: AtomicUsize::new(0),
            cuts: AtomicUsize::new(0),
            abandoned: Mutex::default(),
            has_ended: AtomicBool::new(false),
        });
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: Arc::clone(&shared) };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.has_ended.load(SeqCst)) {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.relay(&client));
            }
        });
        proxy
    }

    pub fn cuts(&self) -> usize {
        self.shared.cuts.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.has_ended.store(true, SeqCst);
        for server in self.shared.abandoned.lock().unwrap().drain(..) {
            let _ = server.shutdown(Shutdown::Both);
        }
        // Wakes the listener.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Shared {
    fn relay(&self, mut client: &TcpStream) {
        let mut server = &TcpStream::connect((Ipv4Addr::LOCALHOST, self.server_port)).unwrap();
        for socket in [client, server] {
            socket.set_nodelay(true).unwrap();
        }
        let loses_reply = &AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(move || {
                each_chunk(server, |reply| !loses_reply.load(SeqCst) && client.write_all(reply).is_ok());
                let _ = client.shutdown(Shutdown::Both);
            });
            let (mut matched, mut cut) = (0, None);
            each_chunk(client, |chunk| {
                thread::sleep(self.delay);
                cut = cut.or_else(|| self.cut_for(chunk, &mut matched));
                loses_reply.store(cut.is_some(), SeqCst);
                matches!(cut, None | Some(Cut::After)) && server.write_all(chunk).is_ok()
            });
            let _ = client.shutdown(Shutdown::Both);
            if cut == Some(Cut::Unnoticed) {
                self.abandoned.lock().unwrap().push(server.try_clone().unwrap());
            } else {
                let _ = server.shutdown(Shutdown::Both);
            }
        });
    }

    fn cut_for(&self, chunk: &[u8], matched: &mut usize) -> Option<Cut> {
        *matched += usize::from(memmem::find(chunk, self.request[*matched].as_bytes()).is_some());
        if *matched < self.request.len() {
            return None;
        }
        *matched = 0;
        let cut = (self.decide)(self.requests.fetch_add(1, SeqCst))?;
        self.cuts.fetch_add(1, SeqCst);
        Some(cut)
    }
}

/// Until the socket closes or `take` returns false.
fn each_chunk(mut socket: &TcpStream, mut take: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = socket.read(&mut buffer) {
        if !take(&buffer[..length]) {
            return;
        }
    }
}
