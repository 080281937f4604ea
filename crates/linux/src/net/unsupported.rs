//! Names the kinds of socket that are not emulated, for the user.

use linux_raw_sys::{net, netlink};

/// The name of the constant in `$module` that has `$number`, or else that number.
macro_rules! name {
    ($number:expr, $module:ident: $($name:ident)*) => {
        [$(($module::$name as u32, stringify!($name))),*]
            .into_iter()
            .find(|&(number, _)| number == $number)
            .map_or_else(|| $number.to_string(), |(_, name)| name.into())
    };
}

/// The call as a C program makes it, such as `socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP)`.
pub(super) fn describe(family: u32, kind: u32, protocol: u32) -> String {
    let family_name = name!(family, net:
        AF_UNIX AF_INET AF_AX25 AF_IPX AF_APPLETALK AF_NETROM AF_BRIDGE AF_ATMPVC AF_X25 AF_INET6
        AF_ROSE AF_DECnet AF_NETBEUI AF_SECURITY AF_KEY AF_NETLINK AF_PACKET AF_ASH AF_ECONET
        AF_ATMSVC AF_RDS AF_SNA AF_IRDA AF_PPPOX AF_WANPIPE AF_LLC AF_CAN AF_TIPC AF_BLUETOOTH
        AF_IUCV AF_RXRPC AF_ISDN AF_PHONET AF_IEEE802154 AF_CAIF AF_ALG AF_NFC AF_VSOCK AF_KCM
        AF_QIPCRTR AF_SMC AF_XDP AF_MCTP);
    let kind = name!(kind, net: SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_RDM SOCK_SEQPACKET);
    let protocol = match family {
        net::AF_INET | net::AF_INET6 => name!(protocol, net:
            IPPROTO_ICMP IPPROTO_IGMP IPPROTO_TCP IPPROTO_UDP IPPROTO_DCCP IPPROTO_GRE IPPROTO_ESP
            IPPROTO_AH IPPROTO_ICMPV6 IPPROTO_PIM IPPROTO_L2TP IPPROTO_SCTP IPPROTO_UDPLITE IPPROTO_RAW),
        net::AF_NETLINK => name!(protocol, netlink:
            NETLINK_USERSOCK NETLINK_SOCK_DIAG NETLINK_NFLOG NETLINK_XFRM NETLINK_SELINUX
            NETLINK_CONNECTOR NETLINK_NETFILTER NETLINK_KOBJECT_UEVENT NETLINK_GENERIC NETLINK_CRYPTO),
        _ => return format!("socket({family_name})"),
    };
    format!("socket({family_name}, {kind}, {protocol})")
}
