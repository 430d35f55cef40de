/* shmlane-model: what the library's collectives would cost on a machine that hwloc describes. */
#include "simulate.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: shmlane-model [OPTION...]\n"
    "Counts the cache-line transfers and the critical path of each algorithm of a collective.\n"
    "  --topology TEXT    an hwloc synthetic description; by default\n"
    "                     \"" DEFAULT_MACHINE "\"\n"
    "  --ranks N          on the first N cores (default: all)\n"
    "  --fan-in N         of the tree (default: the library's)\n"
    "  --collective NAME  barrier, bcast, reduce, allreduce (default), reduce_scatter, scan,\n"
    "                     allgather, alltoall\n"
    "  --bytes N          the vector's length, or one block's for allgather and alltoall,\n"
    "                     rounded up to doubles (default: 8)\n"
    "  --calls N          in a row; the figures are their mean (default: 1)\n"
    "  --nonblocking      start the call and wait for it; barrier and reductions only\n"
    "  --up-to N          critical paths alone, doubling the length from --bytes to N\n";

struct options {
    const char *topology;
    int ranks, fan_in, calls;
    enum collective collective;
    size_t bytes, up_to;
    bool nonblocking;
};

__attribute__((format(printf, 1, 2))) static _Noreturn void stop(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs("shmlane-model: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

static size_t number(const char *option, const char *text, size_t least, size_t most)
{
    char *end;
    const unsigned long long value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        stop("%s takes a number from %zu to %zu, not \"%s\"", option, least, most, text);
    return value;
}

static enum collective collective_named(const char *name)
{
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (!strcmp(name, collective_names[collective]))
            return collective;
    stop("there is no collective \"%s\"; --help lists them", name);
}

static struct options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"topology", required_argument, NULL, 't'}, {"ranks", required_argument, NULL, 'r'},
        {"fan-in", required_argument, NULL, 'f'},   {"collective", required_argument, NULL, 'c'},
        {"bytes", required_argument, NULL, 'b'},    {"up-to", required_argument, NULL, 'u'},
        {"calls", required_argument, NULL, 'n'},    {"nonblocking", no_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},           {NULL, 0, NULL, 0},
    };
    struct options options = {.topology = DEFAULT_MACHINE,
                              .fan_in = TREE_FAN_IN,
                              .calls = 1,
                              .collective = COLLECTIVE_ALLREDUCE,
                              .bytes = ELEMENT_BYTES};
    for (int letter; (letter = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (letter) {
        case 't':
            options.topology = optarg;
            break;
        case 'r':
            options.ranks = (int)number("--ranks", optarg, 2, MOST_RANKS);
            break;
        case 'f':
            options.fan_in = (int)number("--fan-in", optarg, 2, MOST_RANKS);
            break;
        case 'c':
            options.collective = collective_named(optarg);
            break;
        case 'b':
            options.bytes = number("--bytes", optarg, 1, 1024 * MIB);
            break;
        case 'n':
            options.calls = (int)number("--calls", optarg, 1, 1024);
            break;
        case 'u':
            options.up_to = number("--up-to", optarg, 1, 1024 * MIB);
            break;
        case 'i':
            options.nonblocking = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        default:
            stop("--help lists the options");
        }
    }
    if (optind < argc)
        stop("\"%s\" is not an option; --help lists them", argv[optind]);
    if (!schedule_exists(options.collective, ALGORITHM_FLAT))
        stop("%s is not modelled; --help lists what is", collective_names[options.collective]);
    if (options.nonblocking &&
        (is_exchange(options.collective) || options.collective == COLLECTIVE_BCAST))
        stop("a nonblocking %s is not modelled", collective_names[options.collective]);
    if (options.up_to && options.up_to < options.bytes)
        stop("--up-to %zu is less than --bytes %zu", options.up_to, options.bytes);
    return options;
}

static const char *name_of(enum algorithm algorithm)
{
    return algorithm == RECURSIVE_DOUBLING ? "doubling" : algorithms[algorithm].name;
}

static bool is_shown(const struct options *options, enum algorithm algorithm)
{
    return schedule_exists(options->collective, algorithm) &&
           !(options->nonblocking && algorithm == RECURSIVE_DOUBLING);
}

static struct outcome mean_outcome(const struct machine *machine, struct call call)
{
    struct outcome outcome;
    const char *problem = simulate(machine, call, &outcome);
    if (problem)
        stop("%s of %zu bytes: %s", name_of(call.algorithm), call.bytes, problem);
    const uint64_t calls = (uint64_t)call.repeats + 1;
    for (enum level level = 0; level < LEVEL_COUNT; level++)
        outcome.lines[level] = (outcome.lines[level] + calls / 2) / calls;
    outcome.critical_path /= (double)calls;
    return outcome;
}

static void print_transfers(const struct machine *machine, const struct options *options)
{
    const enum collective collective = options->collective;
    const size_t bytes = schedule_length(machine, collective, options->bytes);
    const enum algorithm chosen = schedule_chosen(machine, collective, bytes);
    printf("%s of %zu bytes: lines moved, and the critical path\n", collective_names[collective],
           bytes);
    printf("%-9s%12s%12s%12s%12s%12s\n", "", "within L3", "L3s", "NUMA nodes", "packages", "ns");
    for (enum algorithm algorithm = ALGORITHM_FLAT; algorithm <= RECURSIVE_DOUBLING; algorithm++) {
        if (!is_shown(options, algorithm))
            continue;
        const struct outcome outcome =
            mean_outcome(machine, (struct call){collective, algorithm, bytes, options->calls - 1,
                                                options->nonblocking});
        printf("%-9s", name_of(algorithm));
        for (enum level level = 0; level < LEVEL_COUNT; level++)
            printf("%12" PRIu64, outcome.lines[level]);
        printf("%12.0f%s\n", outcome.critical_path, algorithm == chosen ? "*" : "");
    }
}

static void print_sweep(const struct machine *machine, const struct options *options)
{
    const enum collective collective = options->collective;
    printf("%s: the critical path in ns\n%10s", collective_names[collective], "bytes");
    for (enum algorithm algorithm = ALGORITHM_FLAT; algorithm <= RECURSIVE_DOUBLING; algorithm++)
        if (is_shown(options, algorithm))
            printf("%11s ", name_of(algorithm));
    putchar('\n');
    size_t bytes = schedule_length(machine, collective, options->bytes);
    do {
        const enum algorithm chosen = schedule_chosen(machine, collective, bytes);
        printf("%10zu", bytes);
        for (struct call call = {collective, ALGORITHM_FLAT, bytes, options->calls - 1,
                                 options->nonblocking};
             call.algorithm <= RECURSIVE_DOUBLING; call.algorithm++)
            if (is_shown(options, call.algorithm))
                printf("%11.0f%c", mean_outcome(machine, call).critical_path,
                       call.algorithm == chosen ? '*' : ' ');
        putchar('\n');
        bytes *= 2;
    } while (bytes > 0 && bytes <= options->up_to);
}

int main(int argc, char **argv)
{
    const struct options options = parse(argc, argv);
    struct machine machine;
    const char *problem = machine_open(&machine, options.topology, options.ranks, options.fan_in);
    if (problem)
        stop("\"%s\": %s", options.topology, problem);
    printf("Modelled, not measured. * marks the built-in table's choice.\n"
           "%d ranks on \"%s\"; fan-in %d, height %d, chunks of %zu KiB\n\n",
           machine.size, options.topology, options.fan_in, machine.topology->tree.root->height,
           machine.chunk / KIB);
    if (options.up_to)
        print_sweep(&machine, &options);
    else
        print_transfers(&machine, &options);
    machine_close(&machine);
    if (fflush(stdout) != 0 || ferror(stdout))
        stop("the output cannot be written");
    return 0;
}
