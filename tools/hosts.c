#include "tools/hosts.h"

#include "pmpi/core/settings.h"
#include "tools/command.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

enum family launcher_family(const char *command)
{
    static const char *const names[] = {"mpiexec", "mpirun", "orterun", "prterun"};
    static const struct {
        const char *words;
        enum family family;
    } signs[] = {{"Open MPI", FAMILY_OPEN_MPI},
                 {"OpenRTE", FAMILY_OPEN_MPI},
                 {"PRRTE", FAMILY_OPEN_MPI},
                 {"HYDRA", FAMILY_MPICH},
                 {"Intel(R) MPI", FAMILY_MPICH}};
    enum family family = FAMILY_UNKNOWN;
    char *version = NULL;
    for (size_t i = 0; i < LENGTH(names) && !version; i++)
        if (starts_with(basename(command), names[i]))
            version = command_output((char *[]){(char *)command, "--version", NULL});
    for (size_t i = 0; i < LENGTH(signs) && version && !family; i++)
        if (strstr(version, signs[i].words))
            family = signs[i].family;
    free(version);
    return family;
}

bool launcher_in_path(char *found)
{
    return command_find("mpiexec", found) || command_find("mpirun", found);
}

static void copy_version(struct mpi *mpi, char *text)
{
    size_t used = 0;
    text[strcspn(text, ",\n")] = '\0';
    *mpi->version = '\0';
    for (const char *word; used < sizeof mpi->version && (word = strsep(&text, " \t"));)
        if (*word)
            used += (size_t)snprintf(mpi->version + used, sizeof mpi->version - used, "%s%s",
                                     used ? " " : "", word);
}

static void judge(void *library, struct mpi *mpi)
{
    mpi->abi = abi_of(library);
    /* Under the standard ABI, only the version's text tells whose library it is. */
    mpi->family = mpi->abi == ABI_OPEN_MPI || strstr(mpi->version, "Open MPI") ? FAMILY_OPEN_MPI
                  : mpi->abi == ABI_MPICH || strstr(mpi->version, "MPICH")     ? FAMILY_MPICH
                                                                               : FAMILY_UNKNOWN;
}

/* MPI allows this one call before MPI_Init. The library stays loaded, since few can be unloaded. */
static bool describe(const char *name, struct mpi *mpi)
{
    static char version[16 << 10];
    int (*get_version)(char *, int *), length;
    Dl_info where;
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    *(void **)&get_version = library ? dlsym(library, "PMPI_Get_library_version") : NULL;
    if (!get_version || !dladdr(*(void **)&get_version, &where) || get_version(version, &length))
        return false;
    snprintf(mpi->path, sizeof mpi->path, "%s", where.dli_fname);
    copy_version(mpi, version);
    judge(library, mpi);
    return true;
}

/* `directory` ends in a slash, or is empty for the library path. */
static bool describe_any_in(const char *directory, enum family family, struct mpi *mpi)
{
    static const struct {
        const char *name;
        enum family family;
    } libraries[] = {{"libmpi.so.12", FAMILY_MPICH},
                     {"libmpich.so.12", FAMILY_MPICH},
                     {"libmpi.so.0", FAMILY_MPICH},
                     {"libmpi.so.40", FAMILY_OPEN_MPI},
                     {"libmpi.so", FAMILY_UNKNOWN}};
    char path[2 * PATH_MAX];
    for (size_t i = 0; i < LENGTH(libraries); i++) {
        snprintf(path, sizeof path, "%s%s", directory, libraries[i].name);
        if ((!family || !libraries[i].family || family == libraries[i].family) &&
            describe(path, mpi) && (!family || family == mpi->family))
            return true;
    }
    return false;
}

bool mpi_of_launcher(const char *launcher, struct mpi *mpi)
{
    static const char *const places[] = {"lib", "lib64", "lib/release"};
    const enum family family = launcher ? launcher_family(launcher) : FAMILY_UNKNOWN;
    char prefix[PATH_MAX], directory[PATH_MAX + 16];
    if (launcher && realpath(launcher, prefix)) {
        for (int level = 0; level < 2 && *prefix; level++) /* PREFIX/bin/mpiexec */
            *strrchr(prefix, '/') = '\0';
        for (size_t i = 0; i < LENGTH(places); i++) {
            snprintf(directory, sizeof directory, "%s/%s/", prefix, places[i]);
            if (describe_any_in(directory, family, mpi))
                return true;
        }
    }
    return describe_any_in("", family, mpi);
}

/* Reads a line of ldd: "NAME => PATH (ADDRESS)", "NAME => not found" or "PATH (ADDRESS)". */
static bool describe_listed(char *line, struct mpi *mpi, char *why_not)
{
    char *name = line + strspn(line, " \t"), *arrow = strstr(name, " => ");
    char *path = arrow ? arrow + strlen(" => ") : name, *address = strstr(path, " (0x");
    if (arrow)
        *arrow = '\0';
    if (address)
        *address = '\0';
    if (!starts_with(basename(name), "libmpi"))
        return false;
    if (!address)
        snprintf(why_not, MESSAGE_BYTES, "it needs %s, which is not on the library path", name);
    else if (!dlopen(path, RTLD_LAZY | RTLD_LOCAL))
        snprintf(why_not, MESSAGE_BYTES, "its MPI cannot be loaded: %s", dlerror());
    else
        return describe(path, mpi);
    return false;
}

bool mpi_of_program(const char *path, struct mpi *mpi, char *why_not)
{
    char *listing = command_output((char *[]){"ldd", "--", (char *)path, NULL}), *rest = listing;
    snprintf(why_not, MESSAGE_BYTES, "%s",
             !listing ? "ldd cannot be run"
             : !strstr(listing, " (0x")
                 ? "it is a script or is linked statically; for a script, name the program that it "
                   "starts. An MPI that is linked statically cannot be served"
                 : "it loads no MPI as it starts; if it loads one later, as Python does, name that "
                   "module's .so file. An MPI that is linked statically cannot be served");
    bool found = false;
    for (char *line; !found && (line = strsep(&rest, "\n"));)
        found = describe_listed(line, mpi, why_not);
    free(listing);
    return found;
}
