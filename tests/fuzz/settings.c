/* libFuzzer target for the environment, one variable a line: settings come out in range, or else
 * the message names one. */
#include "pmpi/core/settings.h"
#include "fuzz.h"
#include "ops/kernels.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size), *rest = text, *environment[32] = {0},
         message[MESSAGE_BYTES] = "";
    for (size_t i = 0; rest && i < LENGTH(environment) - 1; i++)
        environment[i] = strsep(&rest, "\n");
    if (!environment[1]) /* slow when instrumented, and each variable stands alone */
        settings_warn_of_typos(environment);
    if (settings_read(environment, message)) {
        require(settings.disable <= DISABLE_ALL && settings.split_count <= MOST_SPLIT);
        require(settings.isa >= ISA_BEST && settings.isa <= ISA_AVX512);
        require(settings.crowded >= CROWDED_AUTO && settings.crowded <= 1);
        require(settings.report || !*settings.report_file);
    } else {
        require(strncmp(message, "SHMLANE_", strlen("SHMLANE_")) == 0);
    }
    free(text);
    return 0;
}
