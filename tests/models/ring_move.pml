/* A channel's move from its short ring to a long one (p2p/channel.h): the receiver reads every
 * message, once and in order, and nobody waits for ever.
 *
 * The sender may move at any time, and must once the short ring is full. The long ring's memory has
 * been used for something else, so its stamps start as anything. */

#define MESSAGES 8
#define SHORT_CELLS 3
#define LONG_CELLS 4
#define MOVED 255 /* in place of a message */

typedef ring_cell {
    byte stamp, data
}
ring_cell cells[SHORT_CELLS + LONG_CELLS];
byte consumed;

#define cell(is_long, count) \
    cells[(is_long -> SHORT_CELLS + (count) % LONG_CELLS : (count) % SHORT_CELLS)]

#ifdef BUG_NO_FREE_CELL
#define SHORT_CAPACITY SHORT_CELLS
#else
#define SHORT_CAPACITY (SHORT_CELLS - 1)
#endif

inline clear_long_ring()
{
    for (i : 0 .. LONG_CELLS - 1) {
        cells[SHORT_CELLS + i].stamp = sent
    }
    i = 0
}

active proctype sender()
{
    byte sent, acknowledged, i;
    bit moved;
    atomic {
        select (sent : 0 .. MESSAGES);
        clear_long_ring();
        sent = 0
    }
    do
    :: sent == MESSAGES -> break
    :: consumed != acknowledged -> acknowledged = consumed /* pool_refresh */
    :: sent < MESSAGES && !moved -> /* channel_consider_moving */
#ifndef BUG_MOVE_BEFORE_CLEARING
       clear_long_ring();
#endif
       cell(false, sent).data = MOVED;
       cell(false, sent).stamp = sent + 1;
#ifdef BUG_MOVE_BEFORE_CLEARING
       clear_long_ring();
#endif
       moved = true
    :: sent < MESSAGES && sent - acknowledged < (moved -> LONG_CELLS : SHORT_CAPACITY) ->
       cell(moved, sent).data = sent + 1;
       cell(moved, sent).stamp = sent + 1;
       sent++
    od
}

active proctype receiver()
{
    byte received;
    bit followed;
    do
    :: received == MESSAGES -> break
    :: received < MESSAGES && cell(followed, received).stamp == received + 1 -> /* channel_peek */
       if
       :: cell(followed, received).data == MOVED ->
          assert(cell(followed, received).stamp == received + 1);
          followed = true
       :: else ->
          assert(cell(followed, received).data == received + 1);
          received++
       fi
    :: consumed < received -> consumed = received
    od
}
