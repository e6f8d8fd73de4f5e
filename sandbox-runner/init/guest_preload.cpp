// Preloaded into the programs of a gVisor guest. Debian 12's runsc rejects AT_NO_AUTOMOUNT, which Debian 12's
// `ls` and `stat` pass on every call. A guest has no automounts, so the flag can go. This is no protection.

#include <linux/fcntl.h>
#include <sys/syscall.h>

extern "C" {

long syscall(long number, ...);

int statx(int folder, const char* path, int flags, unsigned mask, void* result) {
  return static_cast<int>(syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, result));
}

int fstatat(int folder, const char* path, void* result, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, result, flags & ~AT_NO_AUTOMOUNT));
}

int fstatat64(int folder, const char* path, void* result, int flags) {
  return fstatat(folder, path, result, flags);
}
}
