//! Drives a target through the fuzzer's own connections: opens, sends on and closes them.

use std::rc::Rc;

use statewalk_conversation::Connection;
use statewalk_linux::{Client, ClientStatus};
use statewalk_model::{Destination, Endpoint, Source, StepRecord, Transport, is_group};

use crate::play::Horizon;
use crate::session::{Session, StepResult, World};
use crate::{Action, Place};

/// One of the fuzzer's connections.
#[derive(Clone, Copy, Default)]
pub(crate) enum ConnectionState {
    #[default]
    Unused,
    /// Opened before the first step, which saves every run the accepting.
    Early(Client),
    Open(Client),
    Closed,
}

impl ConnectionState {
    pub fn client(self) -> Option<Client> {
        match self {
            Self::Early(client) | Self::Open(client) => Some(client),
            Self::Unused | Self::Closed => None,
        }
    }
}

impl Session {
    /// Says whether that changed anything.
    pub fn limit_replies(
        &mut self,
        connection: Connection,
        allowance: Option<u32>,
    ) -> StepResult<bool> {
        let client = self.connection(connection).client();
        if !client.is_some_and(|client| self.world.kernel.limit_replies(client, allowance)) {
            return Ok(false);
        }
        self.log_action(|_| {
            allowance
                .map_or(Action::Resume { connection }, |room| Action::Stall { connection, room })
        });
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf()).map(|()| true)
    }

    pub fn connection(&mut self, connection: Connection) -> &mut ConnectionState {
        let (connections, index) = (&mut self.world.connections, usize::from(connection));
        connections.resize(connections.len().max(index + 1), ConnectionState::Unused);
        &mut connections[index]
    }

    /// Opens connection 0 ahead of the first step, unless it is there already.
    pub fn open_early(&mut self) -> StepResult {
        let client = match self.connection(0).client() {
            Some(client) => self.settle(client, Horizon::START).map(|_| Some(client))?,
            None => self.open(0, Destination::USUAL, Horizon::START)?,
        };
        if let Some(client) = client {
            *self.connection(0) = ConnectionState::Early(client);
        }
        self.keep_greeting();
        Ok(())
    }

    /// Where a new connection goes.
    fn destination(&self, connection: Connection, to: Destination) -> Option<Endpoint> {
        let (usual, kernel) = (self.driver.served(), &self.world.kernel);
        let Some(port) = to.port else {
            // FTP's passive mode is the model. A UDP socket is more often for asking others.
            let is_new = |it: &Endpoint| {
                it.transport == Transport::Tcp && !self.first_endpoints.contains(it)
            };
            let newest = || kernel.endpoints().into_iter().rfind(is_new);
            return if connection == 0 { usual } else { newest().or(usual) };
        };
        let mut inet = usual.into_iter().chain(kernel.endpoints());
        let is_named = |it: &Endpoint| Destination::from(*it) == to;
        match to.transport {
            None => inet.find(|it| it.address.port() == port),
            Some(Transport::Unix) => kernel.unix_endpoints().find(is_named),
            Some(Transport::Tcp | Transport::Udp | Transport::Sctp) => {
                inet.chain(kernel.groups()).find(is_named)
            }
        }
    }

    pub fn open(
        &mut self,
        connection: Connection,
        to: Destination,
        horizon: Horizon,
    ) -> StepResult<Option<Client>> {
        let source = self.world.source;
        if let ConnectionState::Early(client) = *self.connection(connection) {
            // A client or an inetd-style target has its first connection from the start.
            if source == Source::default() || self.driver.served().is_none() {
                *self.connection(connection) = ConnectionState::Open(client);
                return Ok(Some(client));
            }
            self.close(connection)?;
        }
        let to = self.destination(connection, to);
        let client = to.and_then(|to| self.world.kernel.connect_from(to, source));
        if let Some((client, to)) = client.zip(to) {
            self.log_action(|session| {
                let is_usual = session.driver.served() == Some(to);
                let is_new = !is_usual
                    && to.transport != Transport::Unix
                    && !is_group(to.address.ip())
                    && !session.first_endpoints.contains(&to);
                let host = Some(client.own_end().address.ip()).filter(|it| !it.is_loopback());
                let from = Source { host: host.or(source.host), ..source };
                Action::Connect { connection, to: session.place(to), is_new, from }
            });
            *self.connection(connection) = ConnectionState::Open(client);
            self.settle(client, horizon)?;
        }
        Ok(client)
    }

    /// Gives each connection that the target has dialled the next free number.
    pub fn adopt_dials(&mut self) {
        while let Some(client) = self.world.kernel.take_dial() {
            let mut numbers = self.driver.numbers_of_target();
            match numbers.find(|&number| matches!(self.connection(number), ConnectionState::Unused))
            {
                Some(connection) => {
                    *self.connection(connection) = ConnectionState::Open(client);
                    self.log_action(|session| Action::Accept {
                        connection,
                        at: match session.world.kernel.dialled_path(client) {
                            Some(path) => Place::Unix(path.into()),
                            None => session.place(client.own_end()),
                        },
                    });
                    self.new_dials.push((connection, client.own_end()));
                    self.note_dial(connection, client);
                }
                None => self.world.kernel.disconnect(client),
            }
        }
    }

    /// Says whether there was anything to close.
    pub fn close(&mut self, connection: Connection) -> StepResult<bool> {
        let Some(client) = self.connection(connection).client() else {
            return Ok(false);
        };
        *self.connection(connection) = ConnectionState::Closed;
        self.log_action(|_| Action::Close { connection });
        self.world.kernel.disconnect(client);
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf()).map(|()| true)
    }

    /// Frees the number of a connection, which stays as it is. Says whether it was open.
    pub fn detach(&mut self, connection: Connection) -> bool {
        let Some(client) = std::mem::take(self.connection(connection)).client() else {
            return false;
        };
        self.log_action(|_| Action::Detach { connection });
        Rc::make_mut(&mut self.world.detached).push(client);
        true
    }

    /// Says whether there was anything to close.
    pub fn close_detached(&mut self) -> StepResult<bool> {
        if self.world.detached.is_empty() {
            return Ok(false);
        }
        self.log_action(|_| Action::CloseDetached);
        for &client in std::mem::take(&mut self.world.detached).iter() {
            self.world.kernel.disconnect(client);
        }
        self.run_until(Horizon::STEP, |kernel, _| !kernel.is_deaf()).map(|()| true)
    }

    pub fn send(
        &mut self,
        connection: Connection,
        bytes: &[u8],
        record: &mut StepRecord,
    ) -> StepResult {
        let client = match *self.connection(connection) {
            ConnectionState::Unused | ConnectionState::Early(_) => {
                let client = self.open(connection, Destination::USUAL, Horizon::STEP)?;
                record.is_unreached = client.is_none();
                client
            }
            ConnectionState::Open(client) => Some(client),
            ConnectionState::Closed => None,
        };
        let Some(client) = client.filter(|&client| self.world.kernel.can_send(client)) else {
            (record.skipped, record.closed) = (true, true);
            return Ok(());
        };
        self.run.messages += 1;
        if self.world.kernel.follows(client) {
            self.log_action(|_| Action::Follow);
        }
        self.log_action(|_| Action::Send { connection, bytes: bytes.into() });
        self.world.kernel.send(client, &self.world.heard.resolve(bytes));
        let (start, unread) =
            (self.world.kernel.now(), self.world.kernel.client_status(client).unread);
        let mut status = self.settle(client, Horizon::STEP)?;
        // A target that takes no notice of the message at all is a case for `check`.
        if !status.awaited && !status.closed && !status.stalled && status.unread < unread {
            self.rule_out_deafness(start)?;
            status = self.world.kernel.client_status(client);
        }
        record.missing = self.world.kernel.missing_paths(&mut self.outside, bytes);
        (record.closed, record.unread) = (status.closed, status.unread);
        Ok(())
    }

    /// Runs the target until it waits on `client`'s connection, or has closed it, or has taken
    /// all from it and waits on another, as FTP does on its data connection.
    fn settle(&mut self, client: Client, horizon: Horizon) -> StepResult<ClientStatus> {
        let mut status = None;
        self.run_until_world(horizon, |World { kernel, connections, detached, .. }, polling| {
            let status = status.insert(kernel.client_status(client));
            let named = connections.iter().filter_map(|state| state.client());
            let mut others = named.chain(detached.iter().copied());
            let mut is_elsewhere =
                || polling || others.any(|other| kernel.client_status(other).awaited);
            status.awaited
                || status.closed
                || status.stalled
                || status.unread == 0 && is_elsewhere()
        })?;
        Ok(status.unwrap_or_else(|| self.world.kernel.client_status(client)))
    }
}
