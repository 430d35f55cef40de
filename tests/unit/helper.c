/* The helper thread in a program with much thread-local data, as OpenMP's threadprivate makes. */
#include "p2p/helper.h"
#include "ranks.h"

#include <pthread.h>

static _Thread_local volatile char thread_private[480 << 10];
static _Atomic size_t room;

static bool measure_room(void)
{
    pthread_attr_t attributes;
    void *lowest;
    size_t bytes;
    thread_private[0]++;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstack(&attributes, &lowest, &bytes) == 0);
    pthread_attr_destroy(&attributes);
    room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    return false;
}

RANKS_TEST(thread_local_data_does_not_shorten_the_stack, 2)
{
    helper_take_on(measure_room);
    CHECK(helper_start());
    helper_ring(peer_of(my_rank));
    AWAIT(room > 0);
    helper_stop();
    CHECK(room >= 256 * KIB);
}

RUN_TESTS(cmocka_unit_test(thread_local_data_does_not_shorten_the_stack))
