// Preloaded into a job, this sees each call that changes a file in the job's working folder, and
// names it on standard error.
//
// SHIM_KILL_AT=N   SIGKILL just before the Nth step. The second half of a write is a step too.
// SHIM_FULL=PREFIX While there is a file `disk-full`, a write to a path that starts with PREFIX is
//                  cut short, and the next fails with ENOSPC.
// SHIM_BROKEN=LIST While there is a file `disk-broken`, each fsync, truncate or unlink that LIST has
//                  as `CALL PATH`, between commas, fails with EIO.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_long steps;

// The path of `fd` within the working folder, in `path`; or NULL if it is elsewhere.
static const char *within(int fd, char path[PATH_MAX]) {
    char link[32], folder[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t len = readlink(link, path, PATH_MAX - 1);
    if (len < 0 || !getcwd(folder, sizeof folder)) return NULL;
    path[len] = '\0';
    size_t prefix = strlen(folder);
    if (strncmp(path, folder, prefix) != 0) return NULL;
    if (path[prefix] == '\0') return ".";
    return path[prefix] == '/' ? path + prefix + 1 : NULL;
}

// The job names its own files by relative paths. `home` has the compile cache.
static void step(const char *call, const char *path) {
    if (!path || path[0] == '/' || strncmp(path, "home/", 5) == 0) return;
    char line[PATH_MAX + 32];
    int len = snprintf(line, sizeof line, "shim: %s %s\n", call, path);
    REAL(write)(STDERR_FILENO, line, (size_t)len);
    const char *kill_at = getenv("SHIM_KILL_AT");
    if (kill_at && ++steps == atol(kill_at)) raise(SIGKILL);
}

static int is_full(const char *path) {
    const char *prefix = getenv("SHIM_FULL");
    return prefix && strncmp(path, prefix, strlen(prefix)) == 0 && access("disk-full", F_OK) == 0;
}

// Takes the step, and says whether it is to fail.
static int step_fails(const char *call, const char *path) {
    step(call, path);
    const char *broken = getenv("SHIM_BROKEN");
    if (!path || !broken || access("disk-broken", F_OK) != 0) return 0;
    char list[PATH_MAX], entry[PATH_MAX + 32];
    snprintf(list, sizeof list, ",%s,", broken);
    snprintf(entry, sizeof entry, ",%s %s,", call, path);
    errno = EIO;
    return strstr(list, entry) != NULL;
}

ssize_t write(int fd, const void *bytes, size_t len) {
    // Writers go on after a short write, so every other call is the rest of the one before.
    static _Thread_local int halfway;
    char buffer[PATH_MAX];
    const char *path = within(fd, buffer);
    if (!path) return REAL(write)(fd, bytes, len);
    int is_rest = halfway;
    halfway = !is_rest && len > 1;
    step(is_rest ? "write-rest" : "write", path);
    if (!halfway && is_full(path)) {
        errno = ENOSPC;
        return -1;
    }
    return REAL(write)(fd, bytes, halfway ? len / 2 : len);
}

int fsync(int fd) {
    char buffer[PATH_MAX];
    if (step_fails("fsync", within(fd, buffer))) return -1;
    return REAL(fsync)(fd);
}

int fdatasync(int fd) {
    char buffer[PATH_MAX];
    step("fdatasync", within(fd, buffer));
    return REAL(fdatasync)(fd);
}

int ftruncate64(int fd, off64_t len) {
    char buffer[PATH_MAX];
    if (step_fails("truncate", within(fd, buffer))) return -1;
    return REAL(ftruncate64)(fd, len);
}

int rename(const char *from, const char *to) {
    step("rename", from);
    return REAL(rename)(from, to);
}

int unlink(const char *path) {
    if (access(path, F_OK) == 0 && step_fails("unlink", path)) return -1;
    return REAL(unlink)(path);
}
