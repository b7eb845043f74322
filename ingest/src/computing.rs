//! Where work that computes runs. That of jobs gets only the time that nothing else wants.

use rustix::{
    process::{getpid, setpriority_process},
    thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity},
};
use tokio::{runtime::Handle, sync::oneshot, task::JoinHandle};

use crate::{Error, Result};

/// The lowest priority that Linux has.
const NICEST: i32 = 19;

tokio::task_local! {
    static IS_BACKGROUND: bool;
}

/// Work that computes takes a seat, which bounds the threads and the memory that it can hold.
pub fn seats() -> usize {
    2 * std::thread::available_parallelism().map_or(2, usize::from)
}

/// Such work has seats of its own, so that nobody else queues behind it.
pub fn is_background() -> bool {
    IS_BACKGROUND.try_with(|own| *own).unwrap_or(false)
}

pub async fn in_background<T>(work: impl Future<Output = T>) -> T {
    IS_BACKGROUND.scope(true, work).await
}

/// The new task is in the background if this one is.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    tokio::spawn(IS_BACKGROUND.scope(is_background(), work))
}

/// Even the nicest thread finishes its time slice, which costs a write milliseconds. So it also keeps
/// off one core, unless that is the only one.
fn step_aside() -> rustix::io::Result<()> {
    setpriority_process(Some(gettid()), NICEST)?;
    let mut cores = sched_getaffinity(Some(getpid()))?;
    if let Some(first) =
        (0..CpuSet::MAX_CPU).find(|&own| cores.is_set(own)).filter(|_| cores.count() > 1)
    {
        cores.unset(first);
    }
    sched_setaffinity(None, &cores)
}

/// Runs work that computes on a thread where it stalls nothing else.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    if !is_background() {
        return tokio::task::spawn_blocking(work)
            .await
            .map_err(|panic| Error::Internal(panic.to_string()));
    }
    // A thread cannot get its priority back, so it must not be one that writes will use later.
    let (runtime, (answer, answered)) = (Handle::current(), oneshot::channel());
    let thread = std::thread::Builder::new().name("job".into()).spawn(move || {
        let _at_worst_unchanged = step_aside();
        let _entered = runtime.enter();
        let _nobody_waits = answer.send(IS_BACKGROUND.sync_scope(true, work));
    });
    thread.map_err(|error| Error::Busy(format!("cannot start a thread: {error}")))?;
    answered.await.map_err(|_| Error::Internal("a job's thread panicked".into()))
}
