#include "pmpi/entry/back_end.h"

#include "pmpi/abi/host.h"
#include "pmpi/core/settings.h"
#include "pmpi/init.h"

static function **own_slots;

static bool open_back_end(const struct library *host_library, function **slots)
{
    library = *host_library; /* a back end in a file of its own has its own copy */
    own_slots = slots;
    const bool serves = host_open();
    library_prepare();
    return serves;
}

const struct back_end back_end = {BUILD_NAME, open_back_end, dispatch_rows};

void entry_follow_settings(void)
{
    for (size_t slot = 0; settings.report && slot < EXPORT_COUNT; slot++)
        if (own_slots[slot] == dispatch_rows[slot].plain)
            own_slots[slot] = dispatch_rows[slot].counting;
}
