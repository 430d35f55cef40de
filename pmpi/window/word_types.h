/* The predefined types of the commonest single elements. Each table holds those of one kind in
 * their slots, so that one comparison recognises them. */
#ifndef PMPI_WINDOW_WORD_TYPES_H
#define PMPI_WINDOW_WORD_TYPES_H

#include "pmpi/abi/abi.h"
#include "shm/base.h"

enum word_kind { WORD_INTEGER_64, WORD_INTEGER_32, WORD_DOUBLE, WORD_ANY_64, WORD_KINDS };
extern HIDDEN MPI_Datatype word_types[WORD_KINDS][TYPE_SLOTS];
/* Fills the tables, before the first quick window. */
void word_types_prepare(void);

ALWAYS_INLINE bool type_is_word(MPI_Datatype handle, enum word_kind kind)
{
    return word_types[kind][type_slot(handle)] == handle;
}

#endif
