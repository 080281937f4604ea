//! The private network: loopback alone, on which every address is this machine's.

use std::{fs, io};

use rustix::net::{
    AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, recv, send, socket_with,
};

// From rtnetlink(7).
const NEW_LINK: u16 = 16;
const NEW_ROUTE: u16 = 24;
const REQUEST_AND_ACKNOWLEDGE: u16 = 0x5;
const CREATE: u16 = 0x400;
const LOOPBACK: u32 = 1;
const UP: u32 = 1;
const LOCAL_TABLE: u8 = 255;
const BY_BOOT: u8 = 3;
const HOST_SCOPE: u8 = 254;
const LOCAL_ROUTE: u8 = 2;
const OUTPUT_INTERFACE: u32 = 4;
const HEADER_BYTES: usize = 16;

pub fn raise() -> io::Result<()> {
    request(NEW_LINK, 0, &[0, LOOPBACK, UP, UP])?;
    let route = |family: AddressFamily| {
        let kind = u32::from_ne_bytes([LOCAL_TABLE, BY_BOOT, HOST_SCOPE, LOCAL_ROUTE]);
        let body = [family.as_raw().into(), kind, 0, OUTPUT_INTERFACE << 16 | 8, LOOPBACK];
        request(NEW_ROUTE, CREATE, &body)
    };
    route(AddressFamily::INET)?;
    // The host may lack IPv6, or keep these read-only. A target that needs them will say so.
    let _ = route(AddressFamily::INET6);
    let _ = fs::write("/proc/sys/net/ipv6/ip_nonlocal_bind", "1");
    let _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    Ok(())
}

fn request(kind: u16, flags: u16, body: &[u32]) -> io::Result<()> {
    let length = (HEADER_BYTES + size_of_val(body)) as u32;
    let header = [length, u32::from(flags | REQUEST_AND_ACKNOWLEDGE) << 16 | u32::from(kind), 0, 0];
    let message: Vec<u8> = header.iter().chain(body).flat_map(|word| word.to_ne_bytes()).collect();
    let socket = socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    send(&socket, &message, SendFlags::empty())?;
    let mut answer = [0; HEADER_BYTES + 4];
    recv(&socket, &mut answer, RecvFlags::empty())?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        error => Err(io::Error::from_raw_os_error(-error)),
    }
}
