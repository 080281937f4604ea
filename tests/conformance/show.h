/* Conformance programs print what they observe; Linux and statewalk must make them print the same. */
#pragma once
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An address that is never mapped. It is volatile so that the compiler does not warn of its use. */
static void *volatile BAD __attribute__((unused)) = (void *)8;

static inline long show_result(const char *text, long result, int exact) {
  int error = errno;
  if (result == -1) printf("%s -> %s\n", text, strerrorname_np(error));
  else if (exact) printf("%s -> %ld\n", text, result);
  else printf("%s -> ok\n", text);
  fflush(stdout);
  return result;
}

/* Prints an expression and its value, or the name of errno if the value is -1. */
#define SHOW(expression) show_result(#expression, (long)(expression), 1)
/* The same for a value that may vary, such as an address or an id. */
#define TRY(expression) show_result(#expression, (long)(expression), 0)
