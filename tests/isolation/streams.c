/* Looks at its standard streams, and at the parts of /dev and /sys that hide the host's. */
#include "../conformance/files.h"
#include <poll.h>
#include <sys/sysinfo.h>

int main(void) {
  char byte;
  struct pollfd input = {0, POLLIN, 0};
  SHOW(poll(&input, 1, 60000));
  SHOW(fcntl(0, F_SETFL, O_NONBLOCK));
  SHOW(read(0, &byte, 1));
  put("/dev/stderr", "reopened\n");
  SHOW(open("/dev/tty", O_RDWR));
  show_folder("/dev/shm");
  put("/dev/shm/a", "shared");
  show_file("/dev/shm/a");
  SHOW(rename("/dev/shm/a", "a"));
  SHOW(get_nprocs());
}
