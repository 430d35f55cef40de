#include "pmpi/entry/back_end.h"

#include "pmpi/abi/host.h"
#include "pmpi/core/settings.h"
#include "pmpi/init.h"

static function *start_counting;

static bool open_back_end(const struct library *host_library, function *count_calls)
{
    library = *host_library; /* a back end in a file of its own has its own copy */
    start_counting = count_calls;
    const bool serves = host_open();
    library_prepare();
    return serves;
}

const struct back_end back_end = {BUILD_NAME, open_back_end, dispatch_rows};

void entry_follow_settings(void)
{
    if (settings.report)
        start_counting();
}
