#include "cases.h"

#include <stdint.h>
#include <string.h>

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* Only the plain use usually goes to the longest lengths, which would take most of the time. */
static const struct usage {
    const char *name, *summary;
    unsigned features;
    size_t usual_bytes;
} usages[] = {
    {"plain", "from unchanged buffers", 0, SIZE_MAX},
    {"rewritten", "from buffers that are written each time", REWRITTEN, 16 * MIB},
    {"odd", "on bytes at odd addresses", ODD, MIB},
    {"strided", "on every second double", STRIDED, MIB},
    {"indexed", "on doubles with irregular gaps", INDEXED, 256 * KIB},
    {"structs", "on structs of a double and an int", STRUCTS, 256 * KIB},
    {"double_int", "with MPI_MINLOC on MPI_DOUBLE_INT", DOUBLE_INT, MIB},
    {"short_int", "with MPI_MINLOC on MPI_SHORT_INT", SHORT_INT, MIB},
    {"user_op", "with a user-defined op", USER_OP, 4 * MIB},
    {"record", "with a user-defined op on one large element", RECORD, 4 * MIB},
    {"in_place", "in place", IN_PLACE, 4 * MIB},
    {"alone", "on one rank", ALONE, 4 * MIB},
    {"alone_in_place", "on one rank, in place", ALONE | IN_PLACE, MIB},
    {"many", "16 at once", MANY, MIB},
    {"moving_root", "with a root that changes", MOVING_ROOT, 4 * MIB},
    {"late", "with a late rank", LATE, 64 * KIB},
    {"used", "used once", USED, SIZE_MAX},
    {"many_used", "16 at once, each used once", MANY | USED, MIB},
};

static struct sweep_case **cases;
static size_t count;

static struct sweep_case *case_new(void)
{
    cases = resize(cases, count + 1, sizeof(struct sweep_case *));
    return cases[count++] = allocate(1, sizeof(struct sweep_case));
}

void cases_add(const struct sweep_call *call)
{
    for (const struct usage *usage = usages; usage < usages + LENGTH(usages); usage++) {
        if (usage->features & ~call->admits)
            continue;
        struct sweep_case *self = case_new();
        snprintf(self->name, sizeof self->name, "%s.%s", call->name, usage->name);
        snprintf(self->mpi_name, sizeof self->mpi_name, "%s", call->mpi_name);
        snprintf(self->summary, sizeof self->summary, "%s, %s", call->mpi_name, usage->summary);
        self->method = (struct method){NULL, call->fixture, call->run, self};
        self->operation = (struct operation){self->name, self->summary, self->mpi_name,
                                             call->traits, .method = &self->method};
        self->call = call->call;
        self->variant = call->variant;
        self->features = usage->features;
        self->usual_bytes = usage->usual_bytes;
        if (call->is_minor && self->usual_bytes > MIB)
            self->usual_bytes = MIB;
    }
}

/* Operations of a run that show something which no call's uses do. */
static void add_operations(const struct family *family, const char *pattern)
{
    for (size_t i = 0; i < family->count; i++) {
        if (!pattern_matches(pattern, family->operations[i].name))
            continue;
        struct sweep_case *self = case_new();
        self->operation = family->operations[i];
        self->operation.traits &= ~(unsigned)DEFAULT;
        self->usual_bytes = MIB;
    }
}

const struct operation *sweep_operation_at(size_t index)
{
    if (!cases) {
        add_message_cases();
        add_operations(&message_family, "burst");
        add_operations(&type_family, "type");
        add_window_cases();
        add_operations(&rma_family, "contended");
        add_object_cases();
        add_collective_cases(); /* last, for the reason in operation.c */
    }
    return index < count ? &cases[index]->operation : NULL;
}

bool case_has_length(const struct sweep_case *self, size_t bytes, bool every_length)
{
    if (self->features & (DERIVED | PAIRS | USER_OP | RECORD) && bytes < sizeof(double))
        return false;
    if (self->features & MANY && bytes > 16 * MIB)
        return false;
    return every_length || bytes <= self->usual_bytes;
}
