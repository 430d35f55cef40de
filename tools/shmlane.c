/* The launcher: runs a program with the library preloaded, or tells what the library would find. */
#include "pmpi/core/settings.h"
#include "tools/info.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const char usage[] =
    "usage: mpiexec -n N shmlane [OPTION...] PROGRAM [ARGUMENT...]\n"
    "       shmlane info\n"
    "\n"
    "Runs an MPI program with libshmlane preloaded. `info` prints what the library finds on this\n"
    "machine, and its settings.\n"
    "\n"
    "  --report[=FILE.json]  at the end, tell what was accelerated and why the rest was not\n"
    "  --check               verify that ranks agree on their arguments\n"
    "  -h, --help            print this help\n"
    "  --version             print the release\n"
    "  --                    ends the options, as for a program called info\n";

/* The library lies beside the launcher in a build tree, and in the library directory otherwise. */
static bool find_library(char *found)
{
    static const char *const places[] = {".", LIBRARY_FROM_PROGRAM};
    char self[PATH_MAX], path[2 * PATH_MAX];
    if (realpath("/proc/self/exe", self)) {
        *strrchr(self, '/') = '\0';
        for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
            snprintf(path, sizeof path, "%s/%s/%s", self, places[i], LIBRARY_NAME);
            if (realpath(path, found))
                return true;
        }
    }
    return realpath(LIBRARY_DIRECTORY "/" LIBRARY_NAME, found) != NULL;
}

/* Last, so that a profiler that is preloaded already still sees the program's calls. */
static bool preload(const char *library)
{
    const char *before = getenv("LD_PRELOAD");
    char *list;
    if (asprintf(&list, "%s%s%s", before ? before : "", before && *before ? ":" : "", library) < 0)
        return false;
    const bool set = setenv("LD_PRELOAD", list, 1) == 0;
    free(list);
    return set;
}

static int launch(char **command)
{
    char library[PATH_MAX];
    if (!find_library(library)) {
        fprintf(stderr, "shmlane: %s is neither beside this program nor in %s\n", LIBRARY_NAME,
                LIBRARY_DIRECTORY);
        return EXIT_FAILURE;
    }
    if (strpbrk(library, " :")) {
        fprintf(stderr, "shmlane: LD_PRELOAD cannot name %s, as its path has a space or a colon\n",
                library);
        return EXIT_FAILURE;
    }
    if (preload(library) && setenv(LAUNCHER_MARK, "1", 1) == 0)
        execvp(command[0], command);
    const int error = errno;
    fprintf(stderr, "shmlane: cannot run %s: %s\n", command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int misuse(const char *problem, const char *word)
{
    fprintf(stderr, "shmlane: %s%s\n%s", problem, word, usage);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "info") == 0)
        return argc == 2 ? print_info() : misuse("info takes no argument: ", argv[2]);
    char **word = argv + 1;
    for (; *word && **word == '-'; word++) {
        if (strcmp(*word, "--") == 0) {
            word++;
            break;
        }
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            return fputs(usage, stdout) < 0;
        if (strcmp(*word, "--version") == 0)
            return puts("shmlane " SHMLANE_VERSION) < 0;
        if (strcmp(*word, "--check") == 0)
            setenv("SHMLANE_CHECK", "1", 1);
        else if (strcmp(*word, "--report") == 0)
            setenv("SHMLANE_REPORT", "1", 1);
        else if (strncmp(*word, "--report=", strlen("--report=")) == 0)
            setenv("SHMLANE_REPORT", strchr(*word, '=') + 1, 1);
        else
            return misuse("unknown option ", *word);
    }
    return *word ? launch(word) : misuse("no program to run", "");
}
