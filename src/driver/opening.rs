//! Begins a transaction on a connection that is leased already.

use super::backend::Running;
use super::lease::Lease;
use super::pool::Pool;
use crate::error::Result;
use crate::sql::fixed;

impl Pool {
    pub async fn begin_on(&self, lease: &Lease) -> Result<Running> {
        let begin = lease.connection().command(fixed!("session/begin.sql"));
        let ((), running) = tokio::try_join!(biased; begin, lease.identify(self.checks_sockets()))?;
        let request = lease.second().first;
        if let Some(request) = request.filter(|request| request.pid() == running.backend.pid) {
            self.direct.insert(request, running.backend.clone());
            super::ConnectionId(request).note_process(running.backend.pid);
        }
        Ok(running)
    }
}
