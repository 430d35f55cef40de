/* Prints the heap that the library asks for in MPI_Init and in the first collectives on the world
 * and on a duplicate: the least over the ranks, since those that lead or register hold more. */
#include "support/workload.h"

#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uintptr_t code_start, code_bytes;
static _Atomic long long asked;

static int find_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(object->dlpi_name, "libshmlane") && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD && (object->dlpi_phdr[i].p_flags & PF_X)) {
            code_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
            code_bytes = object->dlpi_phdr[i].p_memsz;
        }
    }
    return 0;
}

static void count(const void *caller, size_t bytes)
{
    if ((uintptr_t)caller - code_start < code_bytes)
        asked += (long long)bytes;
}

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t number, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);

__attribute__((visibility("default"))) void *malloc(size_t bytes)
{
    count(__builtin_return_address(0), bytes);
    return __libc_malloc(bytes);
}

__attribute__((visibility("default"))) void *calloc(size_t number, size_t bytes)
{
    count(__builtin_return_address(0), number * bytes);
    return __libc_calloc(number, bytes);
}

__attribute__((visibility("default"))) void *realloc(void *block, size_t bytes)
{
    count(__builtin_return_address(0), bytes);
    return __libc_realloc(block, bytes);
}

static void the_first_collectives_are_served(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(copy);
    long long least = asked;
    CHECK_COMM(copy, SERVED);
    MPI_Comm_free(&copy);
    MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_LONG_LONG, MPI_MIN, MPI_COMM_WORLD);
    if (world_rank == 0)
        printf("heap bytes %lld\n", least);
}

int main(int argc, char **argv)
{
    dl_iterate_phdr(find_library, NULL);
    test_init(&argc, &argv, MPI_THREAD_SINGLE);
    RUN(the_first_collectives_are_served);
    return test_finalize();
}
