/* Reuse of a ring's cells and of the sender's pool (p2p/channel.h, p2p/pool.c): each receiver reads
 * what was sent to it, once and in order, and nobody waits for ever.
 *
 * One sender sends any mix of inline messages and chunks to two receivers, which share its pool. A
 * receiver acknowledges after any number of cells, and always before it waits. The ring and the
 * pool are shorter than in the C, so that they come round. How a receiver learns which ring to look
 * at is in news.pml. The move from a short ring to a long one is in ring_move.pml. */

#define RECEIVERS 2
#define MESSAGES 6
#define RING_CELLS 2
#define BLOCKS 2
#define BLOCK_CHUNKS 2

#define INLINE 0 /* a cell's place is this, or 1 + a chunk */

typedef ring_cell {
    byte stamp, place, data
}
ring_cell cells[RECEIVERS * RING_CELLS];
byte pool[BLOCKS * BLOCK_CHUNKS], consumed[RECEIVERS];
byte sent[RECEIVERS]; /* the receivers read it only to know when to end */
bit all_sent;

#define index(peer, count) ((peer) * RING_CELLS + (count) % RING_CELLS)
#define payload(peer, count) (1 + RECEIVERS * (count) + (peer))
#define has_consumed_more(peer) (consumed[peer] != acknowledged[peer])

inline pool_refresh(from)
{
    d_step {
        do
        :: has_consumed_more(from) ->
           at = index(from, acknowledged[from]);
           if
           :: block_of[at] -> pins[block_of[at] - 1]--; block_of[at] = 0
           :: else
           fi;
           acknowledged[from]++
        :: else -> break
        od;
        at = 0
    }
}

#ifdef BUG_REUSE_PINNED_BLOCK
#define is_free(block) true
#else
#define is_free(block) (pins[block] == 0)
#endif
#define next_block ((current + 1) % BLOCKS)

/* The C gives up and tries again later. Here the sender waits until a try could end otherwise. */
inline advance()
{
    do
    :: atomic { is_free(next_block) -> current = next_block; break }
    :: !is_free(next_block) ->
#ifdef BUG_REFRESH_ONE_CHANNEL
       is_free(current) || has_consumed_more(peer);
       pool_refresh(peer);
#else
       is_free(current) || has_consumed_more(0) || has_consumed_more(1);
       pool_refresh(0);
       pool_refresh(1);
#endif
       if
       :: !is_free(next_block) && is_free(current) -> break
       :: else
       fi
    od;
    used = 0
}

inline pool_take()
{
    if
    :: used == BLOCK_CHUNKS -> advance()
    :: used < BLOCK_CHUNKS
    fi;
    d_step {
        place = 1 + current * BLOCK_CHUNKS + used;
        used++;
        pins[current]++;
        block_of[index(peer, sent[peer])] = current + 1
    }
}

#ifdef BUG_ONE_CELL_TOO_MANY
#define MOST_IN_FLIGHT (RING_CELLS + 1)
#else
#define MOST_IN_FLIGHT RING_CELLS
#endif

#define next_cell cells[index(peer, sent[peer])]

inline fill()
{
    d_step {
        next_cell.place = place;
        if
        :: place == INLINE -> next_cell.data = payload(peer, sent[peer])
        :: else -> next_cell.data = 0; pool[place - 1] = payload(peer, sent[peer])
        fi
    }
}

active [RECEIVERS] proctype receiver()
{
    byte received, place;
#define head cells[index(_pid, received)]
    do
    :: atomic { head.stamp == received + 1 -> place = head.place } /* channel_peek */
#ifdef BUG_ACKNOWLEDGE_BEFORE_READING
       consumed[_pid] = received + 1;
#endif
       d_step {
           assert((place == INLINE -> head.data : pool[place - 1]) == payload(_pid, received));
           received++;
           place = 0
       }
    :: atomic { consumed[_pid] < received -> consumed[_pid] = received }
    :: all_sent && received == sent[_pid] -> break
    od
}

active proctype sender()
{
    byte acknowledged[RECEIVERS], pins[BLOCKS], block_of[RECEIVERS * RING_CELLS];
    byte current, used, peer, place, at;
    do
    :: sent[0] + sent[1] == MESSAGES -> break
    :: else ->
       if :: peer = 0 :: sent[0] > 0 -> peer = 1 fi; /* the receivers are alike */
       if /* channel_has_room */
       :: sent[peer] - acknowledged[peer] >= MOST_IN_FLIGHT ->
          has_consumed_more(peer);
          pool_refresh(peer)
       :: else
       fi;
       if :: place = INLINE :: pool_take() fi;
#ifdef BUG_STAMP_BEFORE_DATA
       next_cell.stamp = sent[peer] + 1;
       fill();
       d_step { sent[peer]++; peer = 0; place = 0 }
#else
       fill();
       d_step { next_cell.stamp = sent[peer] + 1; sent[peer]++; peer = 0; place = 0 }
#endif
    od;
    all_sent = true
}
