/* What servers and their libraries read in /dev, /proc and /sys. */
#include "files.h"
#include <elf.h>
#include <limits.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static char text[1 << 16];

static long load(const char *path) {
  int fd = open(path, O_RDONLY);
  long length = 0;
  for (long got; (got = read(fd, text + length, 100)) > 0;) length += got;
  text[length] = 0;
  close(fd);
  return fd < 0 ? -1 : length;
}

static void devices(void) {
  const char *paths[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    int fd = open(paths[i], O_RDWR | O_TRUNC);
    printf("%s %o %lx\n", paths[i], status_of(fd).st_mode, status_of(fd).st_rdev);
    memset(text, 1, 5000);
    SHOW(read(fd, text, 5000));
    SHOW(memcmp(text, text + 1, 4999) == 0 ? text[0] : 2);
    SHOW(read(fd, BAD, 1));
    SHOW(write(fd, "abc", 3));
    SHOW(write(fd, BAD, 3));
    SHOW(lseek(fd, 5, SEEK_SET));
    TRY(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0));
    close(fd);
  }
  SHOW(write(1, BAD, 1));
  SHOW(mkdir("/proc/new", 0700) == -1);
}

/* Prints the permissions of the mapping that holds `address`, and what it maps. */
static void show_mapping(const void *address, const char *program) {
  load("/proc/self/maps");
  for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
    unsigned long start, end, offset, at = (unsigned long)address;
    char permissions[5], found[4];
    int name;
    sscanf(line, "%lx-%lx %4s %lx %*x:%*x %*u %n", &start, &end, permissions, &offset, &name);
    if (at < start || at >= end) continue;
    int is_program = !strcmp(line + name, program);
    printf("%s %s\n", permissions, is_program ? "the program" : line + name);
    if (is_program) SHOW(pread(open(program, O_RDONLY), found, 4, offset + at - start) == 4 && !memcmp(found, address, 4));
  }
}

static void memory(const char *program) {
  pthread_attr_t attributes;
  char *stack;
  size_t size = 0;
  show_mapping(&size, program);
  show_mapping(malloc(1), program);
  show_mapping((void *)devices, program);
  show_mapping("a constant", program);
  show_mapping(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), program);
  SHOW(pthread_getattr_np(pthread_self(), &attributes));
  pthread_attr_getstack(&attributes, (void **)&stack, &size);
  SHOW(stack < (char *)&size && (char *)&size < stack + size);
}

static void *idle(void *barrier) {
  pthread_barrier_wait(barrier);
  return NULL;
}

static void threads(void) {
  pthread_t thread;
  pthread_barrier_t barrier;
  struct dirent **entries;
  char name[16];
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_create(&thread, NULL, idle, &barrier);
  SHOW(pthread_setname_np(thread, "helper"));
  SHOW(pthread_getname_np(thread, name, sizeof name) || strcmp(name, "helper"));
  SHOW(scandir("/proc/self/task", &entries, NULL, NULL));
  load("/proc/self/status");
  SHOW(atoi(strstr(text, "Threads:") + 8));
  SHOW(atoi(strstr(text, "\nPid:") + 5) == getpid());
  idle(&barrier);
  pthread_join(thread, NULL);
}

static void descriptors(void) {
  int ends[2];
  close_range(3, ~0u, 0);
  put("a", "through a link");
  SHOW(open("a", O_RDONLY));
  SHOW(pipe(ends));
  show_folder("/proc/self/fd");
  SHOW(rename("a", "b") || unlink("b"));
  show_file("/dev/fd/3");
  text[readlink("/proc/self/fd/3", text, PATH_MAX)] = 0;
  puts(strrchr(text, '/'));
  show_bytes("pipe", text, readlink("/proc/self/fd/4", text, 6));
  SHOW(write(open("/dev/fd/5", O_WRONLY), "x", 1));
  SHOW(read(ends[0], text, 9));
  show_file("/proc/self/fd/99");
}

int main(int count, char **arguments, char **environment) {
  char program[PATH_MAX] = "";
  devices();
  SHOW(readlink("/proc/self/exe", program, sizeof program) > 0);
  SHOW(same_file(program, arguments[0]));
  SHOW(same_file("/proc/self/cwd", "."));
  SHOW(same_file("/proc/self/root", "/"));
  SHOW(load("/proc/self/cmdline") == (long)strlen(arguments[0]) + count);
  SHOW(load("/proc/self/environ") >= 0 && !strcmp(text, environment[0] ? environment[0] : ""));
  show_file("/proc/self/comm");
  load("/proc/self/stat");
  SHOW(atoi(text) == getpid());
  int fields = 0;
  for (char *field = strtok(text, " "); field; field = strtok(NULL, " ")) fields++;
  SHOW(fields);
  long length = load("/proc/self/auxv");
  for (Elf64_auxv_t pair; (length -= sizeof pair) >= 0;) {
    memcpy(&pair, text + length, sizeof pair);
    if (pair.a_type == AT_ENTRY) SHOW(pair.a_un.a_val == getauxval(AT_ENTRY));
  }
  SHOW(load("/proc/sys/kernel/random/uuid"));
  SHOW(text[14]);
  show_file("/proc/sys/kernel/ngroups_max");
  const char *paths[] = {"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/uptime", "/proc/loadavg",
                         "/proc/mounts", "/proc/self/statm", "/sys/devices/system/cpu/online", "/proc/0"};
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) printf("%s %d\n", paths[i], read(open(paths[i], O_RDONLY), text, 1) == 1);
  memory(program);
  threads();
  descriptors();
}
