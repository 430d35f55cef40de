#include "pmpi/core/route.h"

#include "pmpi/abi/quirks.h"
#include "pmpi/core/settings.h"
#include "pmpi/core/world.h"

#define ANY_LENGTH SIZE_MAX

static const struct rule_of_service {
    unsigned disabled_by;
    bool has_comm, crosses_nodes;
    /* With ANY_TEAM the call blocks, so the communicator can be set up in it. */
    enum { NOTHING, CHANNELS, ANY_TEAM, READY_TEAM } needs;
    size_t most_bytes;
} rules[] = {
    [SERVICE_LOCAL] = {DISABLE_COLL, false, false, NOTHING, ANY_LENGTH},
    [SERVICE_MEMORY] = {DISABLE_RMA, false, false, NOTHING, ANY_LENGTH},
    [SERVICE_WINDOW] = {DISABLE_RMA, true, false, ANY_TEAM, ANY_LENGTH},
    [SERVICE_MESSAGE] = {DISABLE_P2P, true, false, CHANNELS, ANY_LENGTH},
    [SERVICE_COLLECTIVE] = {DISABLE_COLL, true, true, ANY_TEAM, ANY_LENGTH},
    [SERVICE_COLLECTIVE_ON_NODE] = {DISABLE_COLL, true, false, ANY_TEAM, ANY_LENGTH},
    /* Each contribution is copied whole at the start, and stays until all have finished. */
    [SERVICE_NONBLOCKING] = {DISABLE_NBC, true, false, READY_TEAM, 4 * MIB},
    [SERVICE_EXCHANGE] = {DISABLE_COLL, true, false, CHANNELS, ANY_LENGTH},
    [SERVICE_NONBLOCKING_EXCHANGE] = {DISABLE_NBC, true, false, CHANNELS, ANY_LENGTH},
};

enum reason route_refusal(enum service service, const struct comm_facts *facts)
{
    const struct rule_of_service *rule = &rules[service];
    if (!library_is_active())
        return world.inactive;
    if (rule->has_comm && !facts)
        return REASON_ARGUMENT;
    if (settings.disable & rule->disabled_by)
        return REASON_DISABLED;
    return rule->has_comm && !comm_is_ours(facts) ? facts->obstacle : SERVED;
}

enum reason route(enum service service, const struct comm_facts *facts, size_t total_bytes)
{
    const struct rule_of_service *rule = &rules[service];
    const enum reason refusal = route_refusal(service, facts);
    if (refusal || !rule->has_comm)
        return refusal;
    if (facts->spans_nodes && !rule->crosses_nodes)
        return REASON_SPANS_NODES;
    if (rule->needs == CHANNELS)
        return world.has_channels ? SERVED : REASON_NO_CHANNELS;
    if (facts->spans_nodes && !facts->shares_a_node)
        return REASON_ONE_PER_NODE;
    if (facts->obstacle && !(facts->obstacle == REASON_NOT_SET_UP && rule->needs == ANY_TEAM))
        return facts->obstacle;
    return total_bytes > rule->most_bytes ? REASON_TOO_LONG : SERVED;
}

bool route_to_nonblocking_form(const struct comm_facts *facts, bool has_root)
{
    return world.yield_in_host_collectives && facts && facts->in_world && !facts->must_block &&
           !(settings.disable & DISABLE_COLL) && facts->obstacle != REASON_BEING_FREED &&
           facts->obstacle != REASON_HOST_EXTENSION &&
           !(facts->is_inter && has_root && quirks.breaks_rooted_on_intercomms);
}
