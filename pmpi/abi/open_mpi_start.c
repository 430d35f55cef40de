#include "pmpi/abi/abi.h"
#include "pmpi/abi/library.h"

#define OBJECT_KIND(symbol, kind) [NUMBER_##symbol] = (kind),
#define OBJECT_SYMBOL(symbol, kind) [NUMBER_##symbol] = #symbol,

struct predefined predefined;
const uint8_t predefined_kinds[PREDEFINED_COUNT] = {PREDEFINED_OBJECTS(OBJECT_KIND)};

/* Fills the hash table, unless two objects collide or one takes the place of NO_HANDLE. */
static bool try_multiplier(uint32_t multiplier)
{
    static_assert((int)PREDEFINED_COUNT <= TYPE_SLOTS, "an object's number is its type slot");
    predefined.multiplier = multiplier;
    memset(predefined.numbers, NOT_PREDEFINED, sizeof predefined.numbers);
    for (int number = 1; number < PREDEFINED_COUNT; number++) {
        const unsigned hash = predefined_hash(predefined.objects[number]);
        if (!predefined.objects[number])
            continue;
        if (hash == 0 || predefined.numbers[hash] != NOT_PREDEFINED)
            return false;
        predefined.numbers[hash] = (uint8_t)number;
    }
    return true;
}

bool abi_open(void)
{
    enum { TRIES = 10000 }; /* about one in ten fits */
    static const char *const symbols[PREDEFINED_COUNT] = {PREDEFINED_OBJECTS(OBJECT_SYMBOL)};
    for (int number = 1; number < PREDEFINED_COUNT; number++) {
        const bool is_optional =
            predefined_kinds[number] == HANDLE_TYPE || number == NUMBER_ompi_mpi_errors_abort;
        if (!(predefined.objects[number] = library_object(symbols[number])) && !is_optional)
            return false;
    }
    for (uint32_t try = 1; try <= TRIES; try++)
        if (try_multiplier((uint32_t)(hash_bytes(HASH_START, &try, sizeof try) >> 16) | 1))
            return true;
    return false;
}

void abi_start(void)
{
}
