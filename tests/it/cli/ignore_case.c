// Preloaded into a program, it finds a file by its name in any letter case, as on Linux's mount of exFAT.
// As there, `realpath` gives the name as it was asked for.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define NEXT(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))
#define LISTED(path) listed(path, (char[PATH_MAX]){0})

// `path` with its last name as its folder lists it.
static const char *listed(const char *path, char *buffer) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    memcpy(buffer, path, name - path);
    DIR *folder = opendir(slash ? buffer : ".");
    strcpy(buffer + (name - path), name);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (!strcasecmp(entry->d_name, name)) strcpy(buffer + (name - path), entry->d_name);
    if (folder) closedir(folder);
    return buffer;
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *result) {
    // Rust's library passes null pointers to see whether the call exists.
    const char *volatile given = path;
    return NEXT(statx)(folder, given ? LISTED(given) : given, flags, mask, result);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    return NEXT(open64)(LISTED(path), flags, mode);
}

int rename(const char *from, const char *to) { return NEXT(rename)(from, LISTED(to)); }

char *realpath(const char *path, char *buffer) {
    char found[PATH_MAX] = {0};
    char *real = NEXT(realpath)(listed(path, found), buffer);
    const char *slash = strrchr(path, '/');
    if (real && strcmp(found, path)) strcpy(strrchr(real, '/') + 1, slash ? slash + 1 : path);
    return real;
}
