/* Helpers for the conformance programs about files. */
#pragma once
#include "show.h"
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static inline void put(const char *path, const char *text) {
  int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (fd < 0 || write(fd, text, strlen(text)) < 0) printf("put %s -> %s\n", path, strerrorname_np(errno));
  close(fd);
}

static inline void show_bytes(const char *label, const char *bytes, long length) {
  printf("%s: ", label);
  if (length < 0) printf("%s", strerrorname_np(errno));
  for (long i = 0; i < length; i++) printf(bytes[i] >= ' ' ? "%c" : "\\%d", bytes[i]);
  putchar('\n');
}

static inline void show_file(const char *path) {
  char bytes[256];
  int fd = open(path, O_RDONLY);
  show_bytes(path, bytes, fd < 0 ? -1 : read(fd, bytes, sizeof bytes));
  close(fd);
}

static inline void show_link(const char *path) {
  char bytes[256];
  show_bytes(path, bytes, readlink(path, bytes, sizeof bytes));
}

/* A folder's size and link count depend on the file system. */
static inline void show_status(const char *path) {
  struct stat s;
  if (lstat(path, &s)) printf("%s: %s\n", path, strerrorname_np(errno));
  else if (S_ISDIR(s.st_mode)) printf("%s: mode %o\n", path, s.st_mode);
  else printf("%s: mode %o, %ld bytes, %ld links\n", path, s.st_mode, (long)s.st_size, (long)s.st_nlink);
}

static inline void show_folder(const char *path) {
  struct dirent **entries;
  int count = scandir(path, &entries, NULL, alphasort);
  printf("%s:", path);
  for (int i = 0; i < count; i++) printf(" %s/%d", entries[i]->d_name, entries[i]->d_type);
  printf(" (%d)\n", count);
}

static inline struct stat status_of(int fd) {
  struct stat s = {0};
  if (fstat(fd, &s)) printf("fstat -> %s\n", strerrorname_np(errno));
  return s;
}

static inline int same_file(const char *left, const char *right) {
  struct stat a, b;
  return stat(left, &a) || stat(right, &b) ? -1 : a.st_ino == b.st_ino && a.st_dev == b.st_dev;
}
