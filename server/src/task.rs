//! Runs blocking work outside the threads that serve sockets.

/// A panic in `work` continues in the calling task, whose supervisor reports it.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
