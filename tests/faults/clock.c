/* Preloaded into a test's process: adds the seconds in the file CLOCK_OFFSET_FILE to the wall clock, at every reading.
   After a "=" they are the time itself. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  int status = syscall(SYS_clock_gettime, clock, time);
  if (status == 0 && clock == CLOCK_REALTIME) {
    char text[32] = {0};
    int file = open(getenv("CLOCK_OFFSET_FILE"), O_RDONLY | O_CLOEXEC);
    if (read(file, text, sizeof text - 1) > 0) time->tv_sec = *text == '=' ? atol(text + 1) : time->tv_sec + atol(text);
    close(file);
  }
  return status;
}
