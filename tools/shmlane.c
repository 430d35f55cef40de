/* The launcher: runs a program with the library preloaded, times a job without and with it, or
 * tells what the library would find. */
#include "tools/command.h"
#include "tools/info.h"
#include "tools/preload.h"
#include "tools/speedup.h"
#include "tools/try.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char usage[] =
    "usage: mpiexec -n N shmlane [OPTION...] PROGRAM [ARGUMENT...]\n"
    "       shmlane try [--runs N] [--output DIRECTORY] mpiexec -n N PROGRAM [ARGUMENT...]\n"
    "       shmlane info [PROGRAM]\n"
    "\n"
    "Runs an MPI program with libshmlane preloaded.\n"
    "\n"
    "  --report [FILE.json]  at the end, tell where the time went, and what was not served and "
    "why\n"
    "  --check               verify that ranks agree on their arguments\n"
    "  -h, --help            print this help\n"
    "  --version             print the release\n"
    "  --                    ends the options, as for a program called try or info\n"
    "\n"
    "`try` runs a job without and with the library, in turns, and prints the speed-up. The job "
    "may\n"
    "also start with srun, or be a script.\n"
    "\n"
    "  --runs N              how often to run it each way; the default is 3\n"
    "  --output DIRECTORY    a new directory for the runs' output; the default is shmlane-try-*\n"
    "\n"
    "`info` prints what the library finds on this machine, and its settings. With a PROGRAM, it\n"
    "tells which MPI that loads and whether it will be served.\n";

static int misuse(const char *problem, const char *word)
{
    fprintf(stderr, "shmlane: %s%s\n%s", problem, word, usage);
    return EXIT_USAGE;
}

static bool is(const char *word, const char *text)
{
    return word && strcmp(word, text) == 0;
}

static bool asks_for_help(const char *word)
{
    return is(word, "--help") || is(word, "-h");
}

/* What follows "OPTION=" in a word, or NULL. */
static const char *joined_value(const char *word, const char *option)
{
    const size_t length = strlen(option);
    return strncmp(word, option, length) == 0 && word[length] == '=' ? word + length + 1 : NULL;
}

/* Takes "OPTION VALUE" or "OPTION=VALUE", and leaves `*word` at its last word. Returns NULL for
 * another option, and "" if the value is missing. */
static const char *take_value(char ***word, const char *option)
{
    if (!is(**word, option))
        return joined_value(**word, option);
    return (*word)[1] ? *++*word : "";
}

static bool names_json_file(const char *word)
{
    const char *dot = word && *word != '-' ? strrchr(word, '.') : NULL;
    return dot && strcasecmp(dot, ".json") == 0;
}

static int info_command(char **word)
{
    if (asks_for_help(*word))
        return fputs(usage, stdout) < 0;
    if (word[0] && word[1])
        return misuse("info takes one program, without its arguments: ", word[1]);
    return *word ? print_program_info(*word) : print_info();
}

static int try_command(char **word)
{
    struct trial trial = {.runs = RUNS_TO_JUDGE};
    for (const char *value; *word && **word == '-' && !is(*word, "--"); word++) {
        if (asks_for_help(*word))
            return fputs(usage, stdout) < 0;
        if ((value = take_value(&word, "--runs"))) {
            char *end;
            const long runs = strtol(value, &end, 10);
            if (*end || runs < 1 || runs > MOST_RUNS)
                return misuse("--runs needs a number from 1 to 1000: ", value);
            trial.runs = (int)runs;
        } else if ((value = take_value(&word, "--output"))) {
            trial.directory = value;
        } else {
            return misuse("unknown option ", *word);
        }
    }
    trial.command = word + is(*word, "--");
    return *trial.command ? try_job(&trial) : misuse("no job to try", "");
}

static int launch_command(char **word)
{
    char library[PATH_MAX];
    for (const char *value; *word && **word == '-' && !is(*word, "--"); word++) {
        if (asks_for_help(*word))
            return fputs(usage, stdout) < 0;
        if (is(*word, "--version"))
            return puts("shmlane " SHMLANE_VERSION) < 0;
        if (is(*word, "--check"))
            setenv("SHMLANE_CHECK", "1", 1);
        else if (is(*word, "--report"))
            setenv("SHMLANE_REPORT", names_json_file(word[1]) ? *++word : "1", 1);
        else if ((value = joined_value(*word, "--report")))
            setenv("SHMLANE_REPORT", value, 1);
        else
            return misuse("unknown option ", *word);
    }
    word += is(*word, "--");
    if (!*word)
        return misuse("no program to run", "");
    if (!preload_find(library))
        return EXIT_FAILURE;
    if (preload_add(library))
        return command_execute(word);
    perror("shmlane");
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc > 1 && is(argv[1], "info"))
        return info_command(argv + 2);
    if (argc > 1 && is(argv[1], "try"))
        return try_command(argv + 2);
    return launch_command(argv + (argc > 0));
}
