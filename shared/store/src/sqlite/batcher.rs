//! A thread that serves requests in batches: whatever queued up during one shares the next.

use std::thread::JoinHandle;

use tokio::sync::{mpsc, oneshot};

use super::failed;
use crate::StoreError;

const WAITING: usize = 4096;
const BATCH: usize = 512;

/// The request goes back with its answer, since memory is cheapest to free where it was taken.
type Waiting<Q, A> = (Q, oneshot::Sender<(Q, Result<A, StoreError>)>);
type Queue<Q, A> = mpsc::Sender<Waiting<Q, A>>;

pub struct Batcher<Q, A> {
    running: Option<(Queue<Q, A>, JoinHandle<()>)>,
}

impl<Q: Send + 'static, A: Send + 'static> Batcher<Q, A> {
    /// `serve` gives an answer for each request, in their order, or fails them all.
    pub fn start(
        name: &str,
        mut serve: impl FnMut(&[Q]) -> rusqlite::Result<Vec<A>> + Send + 'static,
    ) -> std::io::Result<Self> {
        let (sender, mut receiver) = mpsc::channel::<Waiting<Q, A>>(WAITING);
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            let mut batch = Vec::new();
            while receiver.blocking_recv_many(&mut batch, BATCH) > 0 {
                let (requests, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
                let answers: Vec<_> = match serve(&requests) {
                    Ok(answers) => answers.into_iter().map(Ok).collect(),
                    Err(error) => requests.iter().map(|_| Err(classify(&error))).collect(),
                };
                for (reply, answered) in replies.into_iter().zip(requests.into_iter().zip(answers)) {
                    // A caller that has stopped waiting needs no answer.
                    let _ = reply.send(answered);
                }
            }
        })?;
        Ok(Self { running: Some((sender, thread)) })
    }

    pub async fn ask(&self, request: Q) -> Result<A, StoreError> {
        let stopped = || failed("its thread has stopped");
        let ((sender, _), (reply, answer)) = (self.running.as_ref().ok_or_else(stopped)?, oneshot::channel());
        sender.send((request, reply)).await.map_err(|_| stopped())?;
        answer.await.map_err(|error| StoreError::Unknown(error.into()))?.1
    }

    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
    }
}

/// Waits for the thread, so that the database is closed before its lock is given up.
impl<Q, A> Drop for Batcher<Q, A> {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

fn classify(error: &rusqlite::Error) -> StoreError {
    match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DatabaseBusy) => StoreError::Busy,
        _ => failed(error.to_string()),
    }
}
