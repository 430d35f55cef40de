#include "tools/preload.h"

#include "pmpi/core/settings.h"
#include "tools/command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SEPARATORS " :" /* of LD_PRELOAD, which has no way to quote them */

/* The library lies beside the launcher in a build tree, and in the library directory otherwise. */
bool preload_locate(char *found)
{
    static const char *const places[] = {".", LIBRARY_FROM_PROGRAM};
    char self[PATH_MAX], path[2 * PATH_MAX];
    if (realpath("/proc/self/exe", self)) {
        *strrchr(self, '/') = '\0';
        for (size_t i = 0; i < LENGTH(places); i++) {
            snprintf(path, sizeof path, "%s/%s/%s", self, places[i], LIBRARY_NAME);
            if (realpath(path, found))
                return true;
        }
    }
    return realpath(LIBRARY_DIRECTORY "/" LIBRARY_NAME, found) != NULL;
}

bool preload_find(char *library)
{
    if (!preload_locate(library)) {
        fprintf(stderr, "shmlane: %s is neither beside this program nor in %s\n", LIBRARY_NAME,
                LIBRARY_DIRECTORY);
        return false;
    }
    if (strpbrk(library, SEPARATORS)) {
        fprintf(stderr, "shmlane: LD_PRELOAD cannot name %s, as its path has a space or a colon\n",
                library);
        return false;
    }
    return true;
}

/* Last, so that a profiler that is preloaded already still sees the program's calls. */
static bool append(const char *library)
{
    const char *before = getenv("LD_PRELOAD");
    char *list;
    if (asprintf(&list, "%s%s%s", before ? before : "", before && *before ? ":" : "", library) < 0)
        return false;
    const bool set = setenv("LD_PRELOAD", list, 1) == 0;
    free(list);
    return set;
}

bool preload_add(const char *library)
{
    return append(library) && setenv(LAUNCHER_MARK, "1", 1) == 0;
}

bool preload_remove(void)
{
    static const char ours[] = "libshmlane.so";
    const char *before = getenv("LD_PRELOAD");
    char *list = strdup(before ? before : ""), *rest = list;
    bool kept = list && unsetenv("LD_PRELOAD") == 0 && unsetenv(LAUNCHER_MARK) == 0;
    for (const char *entry; kept && (entry = strsep(&rest, SEPARATORS));)
        if (*entry && strncmp(basename(entry), ours, strlen(ours)) != 0)
            kept = append(entry);
    free(list);
    return kept;
}
