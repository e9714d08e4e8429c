//! The signals that request a clean shutdown.

use std::io::Read;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select_all};

/// Listens from the time of the call, so that a signal during start-up is not lost.
pub fn listen_for_stop(includes_stdin: bool) -> std::io::Result<impl Future<Output = ()>> {
    let mut requests = listen_for_each_signal()?;
    if includes_stdin {
        // Unlike a signal, this works on Windows without a console, and when the parent process is killed.
        let read = tokio::task::spawn_blocking(|| std::io::stdin().read_exact(&mut [0]));
        requests.push(read.map(|_| None).boxed());
    }
    Ok(select_all(requests).map(drop))
}

#[cfg(unix)]
fn listen_for_each_signal() -> std::io::Result<Vec<BoxFuture<'static, Option<()>>>> {
    use tokio::signal::unix::{SignalKind, signal};
    // `nohup` starts a process with SIGHUP ignored, and a handler would undo that.
    let hangup = (!is_ignored(libc::SIGHUP)).then_some(SignalKind::hangup());
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
    kinds.map(|kind| signal(kind).map(|mut stream| async move { stream.recv().await }.boxed())).collect()
}

#[cfg(windows)]
fn listen_for_each_signal() -> std::io::Result<Vec<BoxFuture<'static, Option<()>>>> {
    use tokio::signal::windows;
    macro_rules! listen {
        ($($event:ident),*) => {
            vec![$(windows::$event().map(|mut stream| async move { stream.recv().await }.boxed())?),*]
        };
    }
    Ok(listen![ctrl_c, ctrl_break, ctrl_close, ctrl_shutdown])
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "the standard library cannot query a signal's disposition")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only writes the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Makes a write past the file size limit fail with an error, which is reported, instead of killing the process.
#[cfg_attr(unix, expect(unsafe_code, reason = "the standard library cannot set a signal's disposition"))]
pub fn ignore_file_size_signal() {
    #[cfg(unix)]
    // SAFETY: ignoring a signal installs no handler.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
}
