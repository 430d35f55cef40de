/* Everything about MPICH's ABI is known at compile time. */
#include "pmpi/abi/abi.h"

bool abi_open(void)
{
    return true;
}

void abi_start(void)
{
}
