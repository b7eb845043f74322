use std::{
    fs::File,
    io::{self, Write},
    os::{fd::OwnedFd, unix::ffi::OsStringExt},
    path::PathBuf,
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{self, OptionalActions},
};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver};

/// A virtual serial port, seen from the device's end.
#[derive(Debug)]
pub struct Pty {
    incoming: Receiver,
    outgoing: File,
    /// Held open so that the port outlives each gateway that uses it.
    gateway_end: OwnedFd,
    pub path: PathBuf,
}

impl Pty {
    pub fn open() -> io::Result<Self> {
        let device_end = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
        pty::grantpt(&device_end)?;
        pty::unlockpt(&device_end)?;
        rustix::io::ioctl_fionbio(&device_end, true)?;
        let path = PathBuf::from(std::ffi::OsString::from_vec(
            pty::ptsname(&device_end, [])?.into_bytes(),
        ));
        let gateway_end = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY, Mode::empty())?;
        let mut settings = termios::tcgetattr(&gateway_end)?;
        settings.make_raw();
        termios::tcsetattr(&gateway_end, OptionalActions::Now, &settings)?;
        let outgoing = device_end.try_clone()?.into();
        Ok(Self {
            incoming: Receiver::from_owned_fd_unchecked(device_end)?,
            outgoing,
            gateway_end,
            path,
        })
    }

    /// Appends what has come.
    pub async fn receive(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.incoming.read_buf(bytes).await.map(drop)
    }

    /// Like a real line, it loses what nobody reads.
    pub fn send(&self, bytes: &[u8]) {
        let _ = (&self.outgoing).write(bytes);
    }

    /// A real port forgets that it was claimed when its user dies. This one must be told to.
    pub fn release_claim(&self) {
        let _ = termios::ioctl_tiocnxcl(&self.gateway_end);
    }
}
