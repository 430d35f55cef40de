#include "progress.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"

static FILE *terminal;

/* The nearest ancestor that is a launcher, or 0. */
static long find_launcher(void)
{
    long process = getppid();
    while (process > 1) {
        char path[64];
        size_t length = 0;
        snprintf(path, sizeof path, "/proc/%ld/stat", process);
        char *status = read_file(path, &length); /* "PID (NAME) S PARENT ..." */
        if (!status)
            return 0;
        bool found =
            strstr(status, "(mpiexec") || strstr(status, "(mpirun") || strstr(status, "(prterun");
        const char *name_end = strrchr(status, ')');
        long parent = name_end ? strtol(name_end + strlen(") S"), NULL, 10) : 0;
        free(status);
        if (found)
            return process;
        process = parent;
    }
    return 0;
}

/* A rank's own streams lead to mpiexec, by pipes or by a pseudo-terminal, so what counts is where
 * those of mpiexec go. */
static bool reaches_terminal(int descriptor)
{
    const long launcher = find_launcher();
    if (!launcher)
        return isatty(descriptor);
    char path[64];
    char target[64] = "";
    snprintf(path, sizeof path, "/proc/%ld/fd/%d", launcher, descriptor);
    if (readlink(path, target, sizeof target - 1) < 0)
        return false;
    return strstr(target, "/dev/pts/") == target || strstr(target, "/dev/tty") == target;
}

void progress_start(enum progress when)
{
    if (when == PROGRESS_NEVER)
        return;
    /* mpiexec keeps no order between the two streams, so share the table's if it is on screen. */
    if (reaches_terminal(STDOUT_FILENO))
        terminal = stdout;
    else if (when == PROGRESS_ALWAYS || reaches_terminal(STDERR_FILENO))
        terminal = stderr;
}

void progress_show(size_t done, size_t total, const char *name, size_t bytes)
{
    if (!terminal)
        return;
    fprintf(terminal, "\r[%zu/%zu] %s %s\033[K", done + 1, total, name,
            bytes ? format_bytes(bytes).text : "");
    fflush(terminal);
}

void progress_clear(void)
{
    if (!terminal)
        return;
    fputs("\r\033[K", terminal);
    fflush(terminal);
}
