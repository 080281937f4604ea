/* Changes everything in the folder that the test has prepared, and prints what it then sees. */
#include "../conformance/files.h"

int main(void) {
  char bytes[8];
  SHOW(unlink("doomed"));
  SHOW(write(open("log", O_WRONLY | O_APPEND), "+new", 4));
  put("replaced", "other");
  put("created", "fresh");
  SHOW(rename("folder", "moved"));
  SHOW(rename("moved/inner", "outer"));
  SHOW(rmdir("moved"));
  SHOW(mkdir("folder", 0700));
  SHOW(chmod("log", 0400));
  int big = open("big", O_RDWR);
  SHOW(pwrite(big, "XY", 2, 4095));
  SHOW(ftruncate(big, 8193) || ftruncate(big, 9000));
  show_bytes("written", bytes, pread(big, bytes, 4, 4094));
  show_bytes("cut", bytes, pread(big, bytes, 4, 8191));
  show_folder(".");
  show_folder("folder");
  show_status("log");
  show_file("alias");
  show_file("replaced");
  show_file("outer");
}
