//! The three keys of a campaign on a Redis server.
//!
//! `finds` is a stream of conversations, `known` a set of their names, and `members` a hash with
//! each machine's numbers. They are read by scripts, since only the server can leave out an
//! oversized value before it has been sent.

use std::time::Duration;

use redis::{Client, Connection, RedisError, RedisResult, Script};

use super::{Address, LONGEST_FIND};

/// A server that is silent for this long counts as lost.
const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_MEMBERS: usize = 4096;
const LONGEST_MEMBER: usize = 1024;
/// A machine is dropped from the list after this many seconds of silence.
const FORGOTTEN_AFTER: u64 = 24 * 60 * 60;
/// The place before the first find.
pub const START: &str = "0";

/// Takes a name, the sender, a kind and a conversation. The name comes last, so that a server that
/// is short of memory never knows of a find that it lacks.
const PUBLISH: &str = "
if redis.call('SISMEMBER', KEYS[2], ARGV[1]) == 0 then
    redis.call('XADD', KEYS[1], '*', 'from', ARGV[2], 'kind', ARGV[3], 'steps', ARGV[4])
    redis.call('SADD', KEYS[2], ARGV[1])
end";

/// Takes names, and gives 1 for each that the stream has.
const HAS: &str = "
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('DEL', KEYS[2]) end
return redis.call('SMISMEMBER', KEYS[2], unpack(ARGV))";

/// Takes the last place read, the reader and a size. Gives nothing if that place is gone, and
/// otherwise the new place and the finds of others, each with a kind and a conversation.
const READ: &str = "
local place, most, size, finds = ARGV[1], tonumber(ARGV[3]), 0, {}
if place ~= '0' and #redis.call('XRANGE', KEYS[1], place, place) == 0 then return false end
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], '(' .. place, '+', 'COUNT', 64)) do
    if size > most then break end
    place = entry[1]
    local fields = entry[2]
    if #fields < 6 or #fields[4] > 16 or #fields[6] > most then
        table.insert(finds, {'', ''})
    elseif fields[2] ~= ARGV[2] then
        table.insert(finds, {fields[4], fields[6]})
        size = size + #fields[6]
    end
end
return {place, finds}";

/// Takes three limits, and perhaps a machine's name and numbers. Gives those of every machine,
/// each with its seconds of silence by the server's clock.
const HEARTBEAT: &str = "
local now, all = tonumber(redis.call('TIME')[1]), {}
if ARGV[4] then redis.call('HSET', KEYS[3], ARGV[4], now .. ' ' .. ARGV[5]) end
local fields = redis.call('HGETALL', KEYS[3])
for at = 1, #fields, 2 do
    local time, numbers = string.match(fields[at + 1], '^(%d+) (.*)$')
    if not time or now - time > tonumber(ARGV[1]) or #numbers + #fields[at] > tonumber(ARGV[2]) then
        if ARGV[4] then redis.call('HDEL', KEYS[3], fields[at]) end
    elseif #all < tonumber(ARGV[3]) then
        table.insert(all, {fields[at], math.max(0, now - time), numbers})
    end
end
return all";

/// A kind and a conversation. Both are empty for one that is too large or not a find at all.
pub type Find = (Vec<u8>, Vec<u8>);

/// A machine's name, its seconds of silence and its numbers.
pub type MemberRecord = (Vec<u8>, u64, Vec<u8>);

pub struct Server {
    connection: Connection,
    keys: [String; 3],
}

impl Server {
    pub fn connect(address: &Address) -> RedisResult<Self> {
        let mut connection =
            Client::open(address.connection()?)?.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        connection.set_write_timeout(Some(TIMEOUT))?;
        // A server that wants a password takes a longer command for a breach of the protocol.
        redis::cmd("PING").exec(&mut connection)?;
        Ok(Self { connection, keys: ["finds", "known", "members"].map(|part| address.key(part)) })
    }

    fn call<T: redis::FromRedisValue>(
        &mut self,
        script: &str,
        arguments: impl redis::ToRedisArgs,
    ) -> RedisResult<T> {
        Script::new(script).key(&self.keys).arg(arguments).invoke(&mut self.connection)
    }

    /// Adds a find, unless one with its `name` is there.
    pub fn publish(&mut self, name: &str, from: &str, kind: &str, steps: &str) -> RedisResult<()> {
        self.call(PUBLISH, (name, from, kind, steps))
    }

    pub fn has(&mut self, names: &[&str]) -> RedisResult<Vec<bool>> {
        self.call(HAS, names)
    }

    /// Some of the finds after `place` that are not from `reader`, and the place after them.
    /// Nothing if the server has lost what was at `place`.
    pub fn read(&mut self, place: &str, reader: &str) -> RedisResult<Option<(String, Vec<Find>)>> {
        self.call(READ, (place, reader, LONGEST_FIND))
    }

    /// Stores this machine's name and numbers, if given, and returns every machine's.
    pub fn heartbeat(&mut self, own: Option<(&str, &str)>) -> RedisResult<Vec<MemberRecord>> {
        self.call(HEARTBEAT, (FORGOTTEN_AFTER, LONGEST_MEMBER, MOST_MEMBERS, own))
    }
}

/// What is wrong, in a line that is fit to show. It says what to do if waiting will not help.
pub fn diagnose(error: &RedisError, address: &Address) -> (String, Option<&'static str>) {
    const LONGEST: usize = 200;
    let text = if error.is_timeout() { "no answer in time".into() } else { error.to_string() };
    let advice = match (error.kind(), error.code()) {
        (redis::ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH" | "WRONGPASS")) => {
            Some(match address.has_password() {
                true => {
                    "correct the password in STATEWALK_REDIS_PASSWORD or the address, or give none if the server has none"
                }
                false => {
                    "give the server's password in STATEWALK_REDIS_PASSWORD, or in the address"
                }
            })
        }
        _ if text.contains("certificate") => Some(
            "use the host's name as its certificate has it, and name a private authority's certificate in SSL_CERT_FILE",
        ),
        (_, Some("NOPERM")) => Some("allow the user scripts, and the keys statewalk:*"),
        (_, Some("WRONGTYPE")) => {
            Some("something else has this campaign's keys, so choose another name")
        }
        (kind, _)
            if kind == redis::ErrorKind::Parse
                || text.to_lowercase().contains("unknown") && text.contains("command") =>
        {
            Some("the server must be Redis 6.2 or later, or Valkey")
        }
        _ => None,
    };
    let text: String = address.hide_password(text).chars().take(LONGEST).collect();
    (statewalk_model::text::printable_line(&text), advice)
}
