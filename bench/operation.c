#include "operation.h"

#include <string.h>

#include "linked.h"
#include "sweep/cases.h"

static const struct family *const families[] = {
    &floor_family,
    &collective_family,
    &exchange_family,
    &message_family,
    &type_family,
    &rma_family,
    &linked_window_family,
    &linked_indexed_family,
    &linked_thread_family,
    /* Not earlier: Intel MPI 2021.17 crashes in MPI_Rput after a persistent collective is freed. */
    &nonblocking_family,
    &nonblocking_exchange_family,
    &forwarded_family,
};

const struct fixture no_fixture = {0};

static bool sweeps;

void operations_become_sweep(void)
{
    sweeps = true;
}

const struct operation *operation_at(size_t index)
{
    if (sweeps)
        return sweep_operation_at(index);
    for (size_t i = 0; i < LENGTH(families); index -= families[i++]->count)
        if (index < families[i]->count)
            return &families[i]->operations[index];
    return NULL;
}

const struct operation *operation_named(const char *name)
{
    size_t i = 0;
    while (operation_at(i) && strcmp(operation_at(i)->name, name) != 0)
        i++;
    return operation_at(i);
}

bool operation_is_selected(const struct operation *operation, const struct options *options)
{
    bool defaults_only =
        options->mode == MODE_RUN && !sweeps && !options->all && !options->filters.count;
    return (!defaults_only || operation->traits & DEFAULT) &&
           options_select(options, operation->name);
}

static bool check_patterns(const struct patterns *patterns, struct error *error)
{
    for (size_t p = 0; p < patterns->count; p++) {
        size_t i = 0;
        while (operation_at(i) && !pattern_matches(patterns->texts[p], operation_at(i)->name))
            i++;
        if (!operation_at(i))
            return fail(error, "no operation matches '%s'; see --list", patterns->texts[p]);
    }
    return true;
}

bool check_selection(const struct options *options, struct error *error)
{
    if (!check_patterns(&options->filters, error) || !check_patterns(&options->exclusions, error))
        return false;
    for (size_t i = 0; operation_at(i); i++)
        if (operation_is_selected(operation_at(i), options))
            return true;
    return fail(error, "--exclude leaves no operation");
}

void print_operations(FILE *out, const struct options *options)
{
    for (size_t i = 0; operation_at(i); i++) {
        const struct operation *operation = operation_at(i);
        if (operation_is_selected(operation, options))
            fprintf(out, "%-33s %c %-5s  %s\n", operation->name,
                    operation->traits & DEFAULT ? '*' : ' ',
                    operation->traits & SIZED ? "sized" : "", operation->summary);
    }
}

void compute_for(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        continue;
}
