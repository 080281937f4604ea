/* The loopback interface, by ioctl, by netlink and through the C library. Others are left out. */
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <linux/rtnetlink.h>

#include "sockets.h"

static void show_ipv4(const char *label, struct sockaddr *address) {
  printf("%s %s\n", label, inet_ntoa(((struct sockaddr_in *)address)->sin_addr));
}

static void by_ioctl(void) {
  int fd = socket(AF_INET, SOCK_DGRAM, 0);
  struct ifreq request = {.ifr_name = "lo"}, all[256];
  SHOW(ioctl(fd, SIOCGIFINDEX, &request) ?: request.ifr_ifindex);
  SHOW(ioctl(fd, SIOCGIFNAME, &request) ?: strcmp(request.ifr_name, "lo"));
  SHOW(ioctl(fd, SIOCGIFFLAGS, &request) ?: request.ifr_flags);
  SHOW(ioctl(fd, SIOCGIFMTU, &request) ?: request.ifr_mtu);
  SHOW(ioctl(fd, SIOCGIFHWADDR, &request) ?: request.ifr_hwaddr.sa_family);
  SHOW(ioctl(fd, SIOCGIFADDR, &request));
  show_ipv4("address", &request.ifr_addr);
  SHOW(ioctl(fd, SIOCGIFNETMASK, &request));
  show_ipv4("netmask", &request.ifr_netmask);
  SHOW(ioctl(fd, SIOCGIFFLAGS, &(struct ifreq){.ifr_name = "no-such"}));
  SHOW(ioctl(fd, SIOCGIFFLAGS, BAD));
  SHOW(ioctl(fd, SIOCGIFCONF, BAD));
  struct ifconf list = {0};
  SHOW(ioctl(fd, SIOCGIFCONF, &list) ?: list.ifc_len >= (int)sizeof request);
  list = (struct ifconf){sizeof request + 1, {.ifcu_req = all}};
  SHOW(ioctl(fd, SIOCGIFCONF, &list) ?: list.ifc_len);
  show_ipv4(all[0].ifr_name, &all[0].ifr_addr);
}

static void by_library(void) {
  SHOW(if_nametoindex("lo"));
  SHOW(if_nametoindex("no-such"));
  struct if_nameindex *names = if_nameindex();
  printf("%u %s\n", names[0].if_index, names[0].if_name);
  struct ifaddrs *list;
  SHOW(getifaddrs(&list));
  for (; list; list = list->ifa_next) {
    char text[64] = "", mask[64] = "";
    if (strcmp(list->ifa_name, "lo") != 0) continue;
    if (list->ifa_netmask) {
      getnameinfo(list->ifa_addr, sizeof(struct sockaddr_in6), text, sizeof text, NULL, 0, NI_NUMERICHOST);
      getnameinfo(list->ifa_netmask, sizeof(struct sockaddr_in6), mask, sizeof mask, NULL, 0, NI_NUMERICHOST);
      if (strcmp(text, "127.0.0.1") != 0 && strcmp(text, "::1") != 0) continue;
    }
    printf("family %d, flags %#x, %s/%s\n", list->ifa_addr->sa_family, list->ifa_flags, text, mask);
  }
  struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM};
  SHOW(getaddrinfo(NULL, "80", &hints, &found));
  int count = 0;
  for (; found; found = found->ai_next) count++;
  SHOW(count);
}

/* Sends a request, and prints what the answer says of interface 1 and how it ends. */
static void ask(int fd, int type, int flags, int family, int index) {
  struct {
    struct nlmsghdr header;
    struct ifinfomsg body;
  } request = {{sizeof request, type, NLM_F_REQUEST | flags, 42, 0}, {.ifi_family = family, .ifi_index = index}};
  struct sockaddr_nl own, from;
  SHOW(send(fd, &request, sizeof request, 0));
  getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
  for (;;) {
    static struct nlmsghdr answer[4096];
    int length = recvfrom(fd, answer, sizeof answer, 0, (struct sockaddr *)&from, &(socklen_t){sizeof from});
    if (length <= 0 || from.nl_pid != 0) exit(1);
    for (struct nlmsghdr *part = answer; NLMSG_OK(part, length); part = NLMSG_NEXT(part, length)) {
      struct ifinfomsg *link = NLMSG_DATA(part);
      struct ifaddrmsg *address = NLMSG_DATA(part);
      if (part->nlmsg_seq != 42 || part->nlmsg_pid != own.nl_pid) exit(1);
      if (part->nlmsg_type == RTM_NEWLINK && link->ifi_index == 1)
        printf("link of type %d, flags %#x\n", link->ifi_type, link->ifi_flags);
      if (part->nlmsg_type == RTM_NEWADDR && address->ifa_index == 1 && address->ifa_scope == RT_SCOPE_HOST)
        printf("address of family %d, prefix %d\n", address->ifa_family, address->ifa_prefixlen);
      if (part->nlmsg_type == NLMSG_DONE || part->nlmsg_type == NLMSG_ERROR) {
        printf("end %d with %d\n", part->nlmsg_type, *(int *)NLMSG_DATA(part));
        return;
      }
    }
  }
}

/* Asks for the route to a loopback address, as `ip route get` does. */
static void ask_route(int fd, int family, const char *text) {
  int size = family == AF_INET ? 4 : 16;
  struct {
    struct nlmsghdr head;
    struct rtmsg route;
    struct rtattr attribute;
    char address[16];
  } request = {{sizeof request - 16 + size, RTM_GETROUTE, NLM_F_REQUEST, 42, 0},
               {.rtm_family = family}, {RTA_LENGTH(size), RTA_DST}, {0}};
  inet_pton(family, text, request.address);
  send(fd, &request, request.head.nlmsg_len, 0);
  union { struct nlmsghdr head; char bytes[4096]; } reply;
  recv(fd, &reply, sizeof reply, 0);
  struct rtmsg *route = NLMSG_DATA(&reply.head);
  printf("message %d, route of type %d, prefix %d\n", reply.head.nlmsg_type, route->rtm_type, route->rtm_dst_len);
  int left = RTM_PAYLOAD(&reply.head), interface = 0;
  char source[INET6_ADDRSTRLEN] = "none";
  for (struct rtattr *it = RTM_RTA(route); RTA_OK(it, left); it = RTA_NEXT(it, left)) {
    if (it->rta_type == RTA_OIF) interface = *(int *)RTA_DATA(it);
    if (it->rta_type == RTA_PREFSRC) inet_ntop(family, RTA_DATA(it), source, sizeof source);
  }
  printf("from %s on interface %d\n", source, interface);
}

static void by_netlink(void) {
  SHOW(socket(AF_NETLINK, SOCK_STREAM, NETLINK_ROUTE));
  int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
  struct sockaddr_nl own = {.nl_family = AF_NETLINK};
  SHOW(bind(fd, (struct sockaddr *)&own, 4));
  SHOW(bind(fd, (struct sockaddr *)&own, sizeof own));
  getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
  SHOW(bind(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), (struct sockaddr *)&own, sizeof own));
  SHOW(recv(fd, buffer, 1, MSG_DONTWAIT));
  SHOW(send(fd, BAD, 32, 0));
  ask(fd, RTM_GETLINK, NLM_F_DUMP, AF_UNSPEC, 0);
  ask(fd, RTM_GETLINK, NLM_F_ACK, AF_UNSPEC, 1);
  ask(fd, RTM_GETLINK, 0, AF_UNSPEC, 1 << 30);
  ask(fd, RTM_GETADDR, NLM_F_DUMP | NLM_F_ACK, AF_INET, 0);
  ask(fd, RTM_GETADDR, NLM_F_DUMP, AF_INET6, 0);
  ask(fd, RTM_GETROUTE, NLM_F_DUMP, AF_INET, 0);
  ask(fd, RTM_GETNEIGH, NLM_F_DUMP, AF_UNSPEC, 0);
  ask_route(fd, AF_INET, "127.0.0.1");
  ask_route(fd, AF_INET6, "::1");
  SHOW(ready(fd));
}

int main(void) {
  by_ioctl();
  by_library();
  by_netlink();
}
