#include "tools/command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int command_execute(char *const *command)
{
    execvp(command[0], command);
    const int error = errno;
    fprintf(stderr, "shmlane: cannot run %s: %s\n", command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool command_find(const char *name, char *found)
{
    if (strchr(name, '/'))
        return snprintf(found, PATH_MAX, "%s", name) < PATH_MAX && is_file(found);
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        const int length = (int)strcspn(rest, ":");
        if (snprintf(found, PATH_MAX, "%.*s%s/%s", length, rest, length ? "" : ".", name) <
                PATH_MAX &&
            is_file(found) && access(found, X_OK) == 0)
            return true;
        rest += length + (rest[length] == ':');
    }
    return false;
}

static char *read_and_close(int descriptor)
{
    FILE *in = fdopen(descriptor, "r");
    char *text = NULL;
    if (!in) {
        close(descriptor);
        return NULL;
    }
    if (getdelim(&text, &(size_t){0}, '\0', in) < 0 && text)
        *text = '\0';
    fclose(in);
    return text;
}

char *command_output(char *const *command)
{
    posix_spawn_file_actions_t actions;
    int ends[2];
    pid_t child;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    const int error = posix_spawnp(&child, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return NULL;
    }
    char *text = read_and_close(ends[0]);
    waitpid(child, NULL, 0);
    return text;
}
