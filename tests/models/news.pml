/* How a receiver finds the rings that hold cells (p2p/channel.c): none is overlooked, however rings
 * start and stop being watched.
 *
 * Two senders compete for one watched place, which may change hands at any visit. The receiver
 * takes one cell a look, and waits while no round could find one, so an overlooked cell shows as a
 * deadlock. The cells themselves are in channel.pml.
 *
 *   by default     memory is sequentially consistent, and then no thorough round is needed
 *   STORE_BUFFER   a stamp may stay invisible until after its sender has read `watched`, and for
 *                  longer than the receiver lingers; a stalled receiver runs a thorough round */

#define SENDERS 2
#define CELLS 3 /* of each sender */
#define LINGER 1
#define NOBODY SENDERS

byte stamp[SENDERS], issued[SENDERS]; /* how many cells are visible, and have been stored */
bit watched[SENDERS];
byte news;

inline store_stamp()
{
#ifdef STORE_BUFFER
    issued[_pid]++
#else
    d_step { issued[_pid]++; stamp[_pid]++ }
#endif
}

inline tell_unless_watched()
{
    if
    :: watched[_pid]
    :: else -> d_step { stamp[_pid] = issued[_pid]; news = news | 1 << _pid } /* a release */
    fi
}

active [SENDERS] proctype sender()
{
    do
    :: issued[_pid] == CELLS -> break
    :: else ->
#ifdef BUG_TELL_BEFORE_STAMP
       tell_unless_watched();
       store_stamp()
#else
       store_stamp();
       tell_unless_watched()
#endif
    od
}

#ifdef STORE_BUFFER
active [SENDERS] proctype store_buffer()
{
end:
    do
    :: d_step { stamp[_pid - SENDERS] < issued[_pid - SENDERS] -> stamp[_pid - SENDERS]++ }
    od
}
#endif

#define peek(ring) (stamp[ring] > received[ring])
#define has_a_sign (news || unread || (place != NOBODY && peek(place)))
#define is_overlooked(ring) (heard_from[ring] && !watched[ring] && peek(ring))

inline consider_watching()
{
    if
    :: place != NOBODY /* it is not warm yet, or the other has been used */
    :: place != NOBODY ->
       watched[place] = false;
#ifndef BUG_NO_LOOK_AFTER_UNWATCHING
       d_step { linger[place] = LINGER; unread = unread | 1 << place }
#endif
       d_step { place = peer; linger[peer] = 0; watched[peer] = true }
    :: place == NOBODY -> d_step { place = peer; watched[peer] = true }
    fi
}

inline visit()
{
    heard_from[peer] = true;
    if
    :: atomic { peek(peer) -> received[peer]++ }
       if
       :: !watched[peer] -> consider_watching()
       :: else
       fi
    :: !peek(peer)
    fi;
    if
    :: linger[peer] > 0 -> linger[peer]--
#ifdef BUG_FORGET_UNFINISHED_RING
    :: linger[peer] == 0 ->
#else
    :: linger[peer] == 0 && !watched[peer] && peek(peer)
    :: linger[peer] == 0 && (watched[peer] || !peek(peer)) ->
#endif
       unread = unread & ~(1 << peer)
    fi
}

inline channels_visit_news()
{
#ifdef BUG_CLEAR_NEWS_BY_STORE
    unread = unread | news;
    news = 0;
#else
    d_step { unread = unread | news; news = 0 }
#endif
    left = unread;
    for (peer : 0 .. SENDERS - 1) {
        if
        :: left >> peer & 1 -> visit()
        :: else
        fi
    }
    atomic { left = 0; peer = 0 }
}

active proctype receiver()
{
    byte received[SENDERS], linger[SENDERS], place = NOBODY, unread, left, peer;
    bit heard_from[SENDERS];
    do
    :: received[0] + received[1] == SENDERS * CELLS -> break
    :: has_a_sign -> /* engine_round */
       if
       :: atomic { place != NOBODY && peek(place) -> received[place]++ }
       :: place == NOBODY || !peek(place)
       fi;
       channels_visit_news()
#if defined(STORE_BUFFER) && !defined(BUG_NO_THOROUGH_ROUND)
    :: is_overlooked(0) -> unread = unread | 1
    :: is_overlooked(1) -> unread = unread | 2
#endif
    od
}
