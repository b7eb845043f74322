//! A link that can be cut, and that counts what it carries.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

#[derive(Clone)]
pub struct Link {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    open: Vec<TcpStream>,
    bytes: usize,
}

impl Link {
    pub fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link =
            Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let (own, target) = (link.clone(), target.to_owned());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut state = own.state.lock().unwrap();
                if let Some(Ok(far)) = (!state.is_cut).then(|| TcpStream::connect(&target)) {
                    own.carry(&near, &far);
                    own.carry(&far, &near);
                    state.open.extend([near, far]);
                }
            }
        });
        link
    }

    fn carry(&self, from: &TcpStream, to: &TcpStream) {
        let (mut from, mut to, state) =
            (from.try_clone().unwrap(), to.try_clone().unwrap(), self.state.clone());
        to.set_nodelay(true).unwrap();
        thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer)
                && to.write_all(&buffer[..length]).is_ok()
            {
                state.lock().unwrap().bytes += length;
            }
            let _ = to.shutdown(Shutdown::Both);
        });
    }

    pub fn set_cut(&self, is_cut: bool) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = is_cut;
        state.open.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    /// In both directions.
    pub fn bytes(&self) -> usize {
        self.state.lock().unwrap().bytes
    }
}
