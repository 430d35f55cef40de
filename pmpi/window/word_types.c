#include "pmpi/window/word_types.h"

#include "atomics/hardware.h"
#include "pmpi/type/table.h"

#include <pthread.h>

MPI_Datatype word_types[WORD_KINDS][TYPE_SLOTS];

static void fill_tables(void)
{
    for (unsigned slot = 0; slot < TYPE_SLOTS; slot++) {
        const struct type *type = &builtin_types[slot];
        const bool belongs[WORD_KINDS] = {
            [WORD_INTEGER_64] = type->shortcuts[OP_SUM] == SHORTCUT_ADD_64,
            [WORD_INTEGER_32] = type->shortcuts[OP_SUM] == SHORTCUT_ADD_32,
            [WORD_DOUBLE] = type->shortcuts[OP_SUM] == SHORTCUT_ADD_DOUBLE,
            [WORD_ANY_64] = type->layout.size == 8};
        const MPI_Datatype none = slot == 0 ? TYPE_OF_ANOTHER_SLOT : NO_HANDLE;
        for (int kind = 0; kind < WORD_KINDS; kind++)
            word_types[kind][slot] = belongs[kind] ? type->handle : none;
    }
}

void word_types_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
}
