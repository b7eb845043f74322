//! Keeps channels from reaching into the server's own network. A sender connects to the very
//! addresses that were checked, so a name cannot change its answer in between.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::LazyLock,
};

use ipnet::IpNet;
use reqwest::Url;

use super::Failure;

/// IANA's special-purpose blocks that are not reachable on the internet, and multicast.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let blocks = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
                  192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 \
                  203.0.113.0/24 224.0.0.0/3 ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32";
    blocks.split_whitespace().map(|block| block.parse().expect("it is a network")).collect()
});

/// The IPv4 address that a mapped, NAT64 or 6to4 one leads to.
fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(wrapped) = address.to_canonical() else { return address.to_canonical() };
    match wrapped.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

fn is_allowed(address: IpAddr, allowed: &[IpNet]) -> bool {
    let is_in = |blocks: &[IpNet]| blocks.iter().any(|block| block.contains(&unwrapped(address)));
    !is_in(&NOT_PUBLIC) || is_in(allowed)
}

pub(super) fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

pub(super) fn check(address: IpAddr, allowed: &[IpNet]) -> Result<(), Failure> {
    is_allowed(address, allowed).then_some(()).ok_or_else(|| {
        Failure::lasting(format!(
            "{address} is a loopback, private or link-local address; to send there, list it under \
             `notifications.allow` in the server's file"
        ))
    })
}

/// There is at least one, and all are allowed.
pub(super) async fn resolve(
    url: &Url,
    usual_port: u16,
    allowed: &[IpNet],
) -> Result<Vec<SocketAddr>, Failure> {
    let host = host_of(url);
    let found =
        tokio::net::lookup_host((host, url.port().unwrap_or(usual_port))).await.map(Vec::from_iter);
    let found = found
        .ok()
        .filter(|own| !own.is_empty())
        .ok_or_else(|| Failure::passing(format!("{host} cannot be found")))?;
    found.iter().try_for_each(|own| check(own.ip(), allowed)).map(|()| found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass_unless_they_are_listed() {
        let passes =
            |address: &str, allowed: &[IpNet]| is_allowed(address.parse().unwrap(), allowed);
        let inner = "127.0.0.1 127.8.8.8 0.0.0.0 10.1.2.3 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 \
                     255.255.255.255 224.0.0.1 ::1 :: fe80::1 fd00::1 ff02::1 ::ffff:127.0.0.1 ::127.0.0.1 \
                     64:ff9b::a00:1 2002:a00:1:: 2001::1";
        inner.split_whitespace().for_each(|own| assert!(!passes(own, &[]), "{own}"));
        let public = "1.2.3.4 172.32.0.1 100.128.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304";
        public.split_whitespace().for_each(|own| assert!(passes(own, &[]), "{own}"));
        let allowed = ["10.1.0.0/16".parse().unwrap()];
        assert_eq!(
            ["10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1"].map(|own| passes(own, &allowed)),
            [true, true, false]
        );
    }
}
