/* Multicast, broadcast and sockets that are bound to a device. */
#include <linux/if_tun.h>
#include <net/if.h>
#include <net/route.h>
#include <sched.h>

#include "sockets.h"

#define OWN "198.51.100.77"
#define GROUP "239.1.2.3"

static struct ifreq request(const char *device, const char *address) {
  struct ifreq result = {0};
  strcpy(result.ifr_name, device);
  if (address) result.ifr_addr = numeric(address).any;
  return result;
}

/* On Linux, moves to a network of its own that is like statewalk's: eth0 leads nowhere. */
static void isolate(void) {
  int is_alone = unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0, fd = socket(AF_INET, SOCK_DGRAM, 0);
  struct ifreq lo = request("lo", NULL), tap = request("eth0", NULL), own = request("eth0", OWN);
  struct ifreq mask = request("eth0", "255.255.255.0"), found = request("eth0", NULL);
  if (is_alone) {
    tap.ifr_flags = IFF_TAP;
    ioctl(open("/dev/net/tun", O_RDWR), TUNSETIFF, &tap);
    ioctl(fd, SIOCSIFADDR, &own);
    ioctl(fd, SIOCSIFNETMASK, &mask);
    lo.ifr_flags = tap.ifr_flags = IFF_UP | IFF_MULTICAST;
    ioctl(fd, SIOCSIFFLAGS, &lo);
    ioctl(fd, SIOCSIFFLAGS, &tap);
    struct sockaddr any = numeric("0.0.0.0").any;
    ioctl(fd, SIOCADDRT, &(struct rtentry){.rt_dst = any, .rt_genmask = any, .rt_flags = RTF_UP, .rt_dev = "eth0"});
  }
  if (ioctl(fd, SIOCGIFADDR, &found) != 0 || memcmp(&found.ifr_addr, &own.ifr_addr, 8) != 0) {
    fputs("multicast.c needs user namespaces and /dev/net/tun: allow them, and run `modprobe tun`\n", stderr);
    exit(1);
  }
}

static name at(const char *address, int port) {
  name result = numeric(address);
  result.v4.sin_port = htons(port);
  return result;
}

static int sharing(const char *address) {
  int fd = socket(AF_INET, SOCK_DGRAM, 0);
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(fd, SOL_IP, IP_PKTINFO, 1);
  bind_to(fd, at(address, 1900));
  return fd;
}

static int membership(int fd, int which, const char *group, const char *interface) {
  struct ip_mreq asked = {numeric(group).v4.sin_addr, numeric(interface).v4.sin_addr};
  return setsockopt(fd, SOL_IP, which, &asked, sizeof asked);
}

/* Shows the next datagram. One that should be lost is followed by one that is not. */
static void show_next(int fd) {
  char control[64];
  name from;
  struct msghdr message = {&from, sizeof from.v4, &(struct iovec){buffer, 99}, 1, control, sizeof control, 0};
  ready_after(fd, POLLIN);
  long count = recvmsg(fd, &message, MSG_DONTWAIT);
  if (count < 0) return (void)puts("nothing");
  struct in_pktinfo info;
  memcpy(&info, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof info);
  printf("\"%.*s\" from %s", (int)count, buffer, inet_ntoa(from.v4.sin_addr));
  printf(" to %s", inet_ntoa(info.ipi_addr));
  printf(" at %s on %s\n", inet_ntoa(info.ipi_spec_dst), if_indextoname(info.ipi_ifindex, buffer));
}

static void groups(void) {
  int member = sharing(GROUP), other = sharing("0.0.0.0");
  name group = at(GROUP, 1900);
  SHOW(send_to(member, "before joining", group));
  SHOW(membership(member, IP_DROP_MEMBERSHIP, GROUP, "0.0.0.0"));
  SHOW(membership(member, IP_ADD_MEMBERSHIP, OWN, "0.0.0.0"));
  SHOW(membership(member, IP_ADD_MEMBERSHIP, GROUP, "0.0.0.0"));
  SHOW(membership(member, IP_ADD_MEMBERSHIP, GROUP, OWN));
  set_option(member, SOL_IP, IP_MULTICAST_LOOP, 0);
  SHOW(send_to(member, "not looped", group));
  set_option(member, SOL_IP, IP_MULTICAST_LOOP, 1);
  SHOW(send_to(member, "looped", group));
  show_next(member);
  show_next(other);

  set_option(other, SOL_IP, IP_MULTICAST_ALL, 0);
  SHOW(send_to(other, "for members", group));
  show_next(member);
  SHOW(membership(other, IP_ADD_MEMBERSHIP, GROUP, "127.0.0.1"));
  SHOW(set_option(other, SOL_IP, IP_MULTICAST_IF, htonl(INADDR_LOOPBACK)));
  set_option(other, SOL_IP, IP_MULTICAST_LOOP, 0);
  SHOW(send_to(other, "on lo", group));
  show_next(other);

  SHOW(send_to(other, "forbidden", at("255.255.255.255", 1900)));
  SHOW(connect_to(other, at("198.51.100.255", 1900)));
  set_option(other, SOL_SOCKET, SO_BROADCAST, 1);
  SHOW(send_to(other, "to all", at("255.255.255.255", 1900)));
  show_next(other);
}

static void devices(void) {
  const char *names[] = {"eth0", "lo"}, *addresses[] = {OWN, "127.0.0.1"};
  int fds[2], sender = socket(AF_INET, SOCK_DGRAM, 0);
  for (int index = 0; index < 2; index++) {
    fds[index] = socket(AF_INET, SOCK_DGRAM, 0);
    set_option(fds[index], SOL_IP, IP_PKTINFO, 1);
    SHOW(setsockopt(fds[index], SOL_SOCKET, SO_BINDTODEVICE, names[index], strlen(names[index])));
    SHOW(bind_to(fds[index], at("0.0.0.0", 1901)));
  }
  for (int index = 1; index >= 0; index--) send_to(sender, names[index], at(addresses[index], 1901));
  show_next(fds[0]);
  show_next(fds[1]);
}

int main(void) {
  isolate();
  groups();
  devices();
}
