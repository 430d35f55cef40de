/* What a reader of saved results needs to know of where they were measured. */
#include <shmlane.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "files.h"
#include "run.h"
#include "team.h"

/* Copies the rest of the first line that holds `key`, from after its colon. */
static void copy_field(char *to, size_t size, char *text, const char *key)
{
    char *line = text ? strstr(text, key) : NULL;
    char *colon = line ? strchr(line, ':') : NULL;
    if (colon) {
        colon[strcspn(colon, "\n")] = '\0';
        copy_printable(to, size, colon + 1);
    }
}

static void describe_machine(struct results *results)
{
    struct utsname system;
    uname(&system);
    char kernel[sizeof system];
    snprintf(kernel, sizeof kernel, "%s %s %s", system.sysname, system.release, system.machine);
    copy_printable(results->kernel, sizeof results->kernel, kernel);
    copy_printable(results->machine, sizeof results->machine, system.nodename);
    results->cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);

    size_t length = 0;
    char *processors = read_file("/proc/cpuinfo", &length);
    copy_printable(results->processor, sizeof results->processor, system.machine);
    copy_field(results->processor, sizeof results->processor, processors, "model name");
    free(processors);
}

static void describe_host(struct results *results)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    MPI_Get_library_version(version, &length);
    version[strcspn(version, "\n")] = '\0';
    static const char filler[] = "Version:"; /* as in "MPICH Version: 4.0.2" */
    char *found = strstr(version, filler);
    if (found)
        memset(found, ' ', strlen(filler));
    copy_printable(results->host, sizeof results->host, version);
}

static void describe_settings(struct results *results)
{
    char settings[sizeof results->settings] = "";
    for (char **entry = environ; *entry; entry++) {
        size_t used = strlen(settings);
        if (strncmp(*entry, "SHMLANE_", strlen("SHMLANE_")) == 0)
            snprintf(settings + used, sizeof settings - used, " %s", *entry);
    }
    copy_printable(results->settings, sizeof results->settings, settings);
}

void describe_run(struct results *results)
{
    time_t seconds = time(NULL);
    struct tm utc;
    strftime(results->date, sizeof results->date, "%FT%TZ", gmtime_r(&seconds, &utc));
    copy_printable(results->shmlane, sizeof results->shmlane, shmlane_version());
    results->ranks = team.size;
    results->nodes = team.nodes;
    describe_machine(results);
    describe_host(results);
    describe_settings(results);
}
