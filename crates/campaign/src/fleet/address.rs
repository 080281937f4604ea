//! The address of a fleet's server. Nothing here shows a password, not even in an error.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, RedisResult};

const DEFAULT_PORT: u16 = 6379;
const LONGEST_NAME: usize = 64;
const HIDDEN: &str = "***";

/// `redis://[[USER]:PASSWORD@]HOST[:PORT]/NAME`, or `rediss://` for TLS.
#[derive(Clone)]
pub struct Address {
    has_tls: bool,
    /// As it was written: an IPv6 address has its brackets.
    host: String,
    port: u16,
    name: String,
    user: Option<String>,
    password: Option<String>,
}

/// Text that is no [`Address`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}; give redis://HOST/NAME, or rediss://USER:PASSWORD@HOST:PORT/NAME in full")]
pub struct BadAddress(&'static str);

impl FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let has_tls = match scheme.to_ascii_lowercase().as_str() {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            _ => return Err(BadAddress("the address is not that of a Redis or Valkey server")),
        };
        // Nothing after the login can hold an @, so a password needs no escapes but for %.
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        let (server, name) = rest.trim_end_matches('/').split_once('/').unwrap_or((rest, ""));
        let is_plain = |text: &str, marks: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if !is_plain(name, "._-") || name.len() > LONGEST_NAME {
            return Err(BadAddress(
                "the address must end in the campaign's name: up to 64 letters, digits, `.`, `_` or `-`",
            ));
        }
        let (host, port) = match server.rsplit_once(':').filter(|_| !server.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok().filter(|&port| port > 0)),
            None => (server, Some(DEFAULT_PORT)),
        };
        let port =
            port.ok_or(BadAddress("the address has no port from 1 to 65535 after its colon"))?;
        let inner = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        if !inner.map_or(is_plain(host, "._-"), |inner| is_plain(inner, ":.")) {
            return Err(BadAddress("the address names no host"));
        }
        let decoded = |text: &str| {
            (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into())
        };
        let (user, password) = (decoded(user), decoded(password));
        Ok(Self { has_tls, host: host.into(), port, name: name.into(), user, password })
    }
}

impl Address {
    /// Adds `password`, unless the address already has one.
    #[must_use]
    pub fn or_password(self, password: Option<String>) -> Self {
        Self { password: self.password.or(password.filter(|it| !it.is_empty())), ..self }
    }

    /// The braces keep a campaign's keys together, where a server spreads keys over shards.
    pub(super) fn key(&self, part: &str) -> String {
        format!("statewalk:{{{}}}:{part}", self.name)
    }

    pub(super) fn connection(&self) -> RedisResult<ConnectionInfo> {
        let (host, port) = (self.host.trim_matches(['[', ']']).to_owned(), self.port);
        let server = match self.has_tls {
            true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            false => ConnectionAddr::Tcp(host, port),
        };
        let login =
            self.user.iter().fold(RedisConnectionInfo::default(), |it, user| it.set_username(user));
        let login = self.password.iter().fold(login, |it, password| it.set_password(password));
        Ok(server.into_connection_info()?.set_redis_settings(login))
    }

    pub(super) fn has_password(&self) -> bool {
        self.password.is_some()
    }

    /// Withholds a server's message that contains the password. Masking only the match would
    /// reveal a password that is an ordinary word of the message.
    pub(super) fn hide_password(&self, text: String) -> String {
        let is_quoted = self.password.as_ref().is_some_and(|password| text.contains(password));
        if is_quoted { "the server's answer is not shown".into() } else { text }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, name, .. } = self;
        write!(out, "redis{}://{host}:{port}/{name}", if self.has_tls { "s" } else { "" })
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// `text` without the login of any server's address that it quotes, whole or cut short.
pub fn hide_logins(text: &str) -> String {
    let hide = |line: &str| {
        let lower = line.to_ascii_lowercase();
        let schemes = ["redis://", "rediss://", "valkey://", "valkeys://"];
        let start = schemes.iter().filter_map(|it| Some(lower.find(it)? + it.len())).min()?;
        let (head, rest) = line.split_at(start);
        let is_example = rest.starts_with("HOST");
        let end = rest.rfind('@').or(rest.starts_with(':').then(|| rest.trim_end().len()))?;
        (!is_example).then(|| format!("{head}{HIDDEN}{}", &rest[end..]))
    };
    text.split_inclusive('\n').map(|line| hide(line).unwrap_or_else(|| line.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_shown_without_its_login() {
        for (text, shown, user, password) in [
            ("redis://host/a", "redis://host:6379/a", None, None),
            (
                " Valkeys://me:p@/s%25s@[::1]:7/a.b/",
                "rediss://[::1]:7/a.b",
                Some("me"),
                Some("p@/s%s"),
            ),
            ("redis://:pass@[::1]/0", "redis://[::1]:6379/0", None, Some("pass")),
            ("redis://pass@h/a", "redis://h:6379/a", None, Some("pass")),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!(format!("{address:?}"), shown);
            assert_eq!((address.user.as_deref(), address.password.as_deref()), (user, password));
        }
        for bad in [
            "",
            "host/a",
            "http://h/a",
            "redis://h",
            "redis:///a",
            "redis://h:x/a",
            "redis://h/a/b",
        ] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_quoted_address_loses_its_login() {
        assert_eq!(hide_logins("bad 'REDIS://me:p w@x@h/a'\nb@c"), "bad 'REDIS://***@h/a'\nb@c");
        assert_eq!(hide_logins("join = \"redis://:cut sho\n"), "join = \"redis://***\n");
        let advice = BadAddress("no").to_string();
        assert_eq!(hide_logins(&advice), advice);
    }
}
