/* One round of the agreement of ft/agree/consensus.c, for Spin. Sets of ranks are bit masks.
 *
 * Messages arrive in any order. Up to CRASHES ranks crash at any point, and each other rank hears
 * of it at any later point. A crash between two sends needs no step of its own: the addressee that
 * hears of the failure first ignores the message, just as if it had never been sent. A rank that has
 * decided leaves MPI for good, and so only answers what comes over the control plane.
 *
 * Up to EVICTIONS of those ranks are evicted instead: the others hear that they have failed, but they
 * run on until a message tells them so. As messages take any time, that includes a partition, with the
 * evicted ranks as its losing side. views.pml shows that there is only one winning side.
 *
 * -DUNFENCED plants a bug: votes count whichever view they are from.
 *
 * Each step of a rank uses up a message or a failure report, so every run ends, and the assertions
 * at its end prove termination. */
#ifndef N
#define N 4
#endif
#ifndef CRASHES
#define CRASHES (N - 1)
#endif
#ifndef EVICTIONS
#define EVICTIONS 0
#endif
#ifndef RADIX
#define RADIX 2
#endif

#define NOBODY N
#define BIT(rank) (1 << (rank))
#define HAS(set, rank) (((set) >> (rank)) & 1)
#define LINK(from, to) ((from) * N + (to))

/* A message holds the contributors in its low half and the failed ranks in its high half. */
#define MESSAGE(rank) (sum[rank] | (failed[rank] << N))
#define CONTRIBUTORS(message) ((message) & (BIT(N) - 1))
#define FAILED(message) ((message) >> N)

#ifdef UNFENCED
#define IS_FENCED(rank) false
#else
#define IS_FENCED(rank) HAS(failed[rank], 0)
#endif

byte crashed, gone; /* the gone have crashed or are evicted */

/* Of each rank. */
bool started[N], has_voted_in_view[N];
byte failed[N], sum[N], voters[N], current[N], queried[N];
short decision[N];
byte voted_to[N] = NOBODY;

/* In flight, or 0. A vote from a later view takes the place of the one before it. */
short vote[N * N], query[N * N], answer[N * N];
bool is_repeated[N * N]; /* the vote is on the control plane */

hidden byte k, parent, children;

inline find_parent(viewer, rank)
{
    parent = rank;
    do
    :: parent > 0 ->
        parent = (parent - 1) / RADIX;
        if
        :: !HAS(failed[viewer], parent) -> break
        :: else
        fi
    :: else ->
        do
        :: HAS(failed[viewer], parent) -> parent++
        :: else -> break
        od;
        parent = (parent == rank -> NOBODY : parent);
        break
    od;
    skip
}

inline find_children(rank)
{
    children = 0;
    for (k : 0 .. N - 1) {
        if
        :: !HAS(failed[rank], k) ->
            find_parent(rank, k);
            children = children | (parent == rank -> BIT(k) : 0)
        :: else
        fi
    }
    skip
}

/* Messages that can change nothing are dropped at once, which keeps the states few. */
#define HEEDS(to, from) (!HAS(crashed, to) && !HAS(failed[to], from))
#define AWAITS(to, from) (HEEDS(to, from) && decision[to] == 0)

inline drop(from, to)
{
    vote[LINK(from, to)] = 0;
    is_repeated[LINK(from, to)] = false;
    query[LINK(from, to)] = 0;
    answer[LINK(from, to)] = 0
}

inline learn(rank, failures)
{
    assert((failures & ~gone) == 0);
    if
    :: (failures & ~failed[rank]) != 0 ->
        failed[rank] = failed[rank] | failures;
        current[rank] = (IS_FENCED(rank) -> 0 : current[rank] & ~failures);
        has_voted_in_view[rank] = has_voted_in_view[rank] && !IS_FENCED(rank)
    :: else
    fi;
    voters[rank] = voters[rank] & ~failed[rank];
    queried[rank] = queried[rank] & ~failed[rank];
    for (k : 0 .. N - 1) {
        if
        :: HAS(failed[rank], k) -> drop(k, rank)
        :: else
        fi
    }
    skip
}

inline forget(rank)
{
    failed[rank] = 0;
    sum[rank] = 0;
    voters[rank] = 0;
    current[rank] = 0;
    queried[rank] = 0;
    has_voted_in_view[rank] = false;
    voted_to[rank] = NOBODY
}

inline decide(rank, value)
{
    decision[rank] = value;
    /* Validity: it counts every surviving rank, and lists every rank that it does not count. */
    assert((CONTRIBUTORS(decision[rank]) | gone) == BIT(N) - 1);
    assert((CONTRIBUTORS(decision[rank]) | FAILED(decision[rank])) == BIT(N) - 1);
    for (k : 0 .. N - 1) {
        /* Consistency among the survivors. */
        assert(HAS(gone, rank) || HAS(gone, k) || decision[k] == 0 ||
               decision[k] == decision[rank]);
        if
        :: HAS(voters[rank], k) && AWAITS(k, rank) -> answer[LINK(rank, k)] = decision[rank]
        :: else
        fi;
        answer[LINK(k, rank)] = 0
    }
    forget(rank)
}

inline query_children(rank)
{
    for (k : 0 .. N - 1) {
        if
        :: HAS(children & ~voters[rank] & ~queried[rank], k) ->
            queried[rank] = queried[rank] | BIT(k);
            query[LINK(rank, k)] = (HEEDS(k, rank) -> MESSAGE(rank) : 0)
        :: else
        fi
    }
    skip
}

inline advance(rank)
{
    find_children(rank);
    find_parent(rank, rank);
    if
    :: started[rank] && (children & ~current[rank]) != 0 ->
        if
        :: parent == NOBODY && voted_to[rank] != NOBODY -> query_children(rank)
        :: else
        fi
    :: started[rank] && (children & ~current[rank]) == 0 ->
        if
        :: parent == NOBODY -> decide(rank, MESSAGE(rank))
        :: parent != NOBODY && (parent != voted_to[rank] || !has_voted_in_view[rank]) ->
            if
            :: HEEDS(parent, rank) ->
                vote[LINK(rank, parent)] = MESSAGE(rank);
                is_repeated[LINK(rank, parent)] = is_repeated[LINK(rank, parent)] ||
                    (voted_to[rank] != NOBODY && voted_to[rank] != parent)
            :: else
            fi;
            voted_to[rank] = parent;
            has_voted_in_view[rank] = true
        :: else
        fi
    :: else
    fi
}

inline crash(rank)
{
    crashed = crashed | BIT(rank);
    forget(rank);
    started[rank] = false;
    decision[rank] = 0;
    for (k : 0 .. N - 1) {
        drop(k, rank)
    }
    skip
}

hidden short message;

/* What rank `me` does about rank `other`; about itself, it starts. */
proctype react(byte me; byte other)
{
end:
    do
    :: d_step {
        me == other && !started[me] && !HAS(crashed, me) ->
        started[me] = true;
        sum[me] = sum[me] | BIT(me);
        advance(me)
    }
    :: d_step {
        me != other && HAS(gone, other) && AWAITS(me, other) ->
        learn(me, BIT(other));
        advance(me)
    }
    :: d_step {
        vote[LINK(other, me)] != 0 ->
        message = vote[LINK(other, me)];
        vote[LINK(other, me)] = 0;
        if
        :: decision[me] == 0 && HAS(FAILED(message), me) -> crash(me)
        :: decision[me] == 0 && !HAS(FAILED(message), me) ->
            learn(me, FAILED(message));
            sum[me] = sum[me] | CONTRIBUTORS(message);
            voters[me] = voters[me] | BIT(other);
            current[me] = current[me] |
                (!IS_FENCED(me) || FAILED(message) == failed[me] -> BIT(other) : 0);
            advance(me)
        :: decision[me] != 0 && is_repeated[LINK(other, me)] && AWAITS(other, me) ->
            answer[LINK(me, other)] = decision[me]
        :: else
        fi;
        is_repeated[LINK(other, me)] = false
    }
    :: d_step {
        query[LINK(other, me)] != 0 ->
        message = query[LINK(other, me)];
        query[LINK(other, me)] = 0;
        if
        :: decision[me] == 0 && HAS(FAILED(message), me) -> crash(me)
        :: decision[me] == 0 && !HAS(FAILED(message), me) ->
            learn(me, FAILED(message));
            advance(me)
        :: decision[me] != 0 && AWAITS(other, me) -> answer[LINK(me, other)] = decision[me]
        :: else
        fi
    }
    :: d_step {
        answer[LINK(other, me)] != 0 ->
        message = answer[LINK(other, me)];
        if
        :: HAS(FAILED(message), me) -> crash(me)
        :: else ->
            assert(started[me]);
            learn(me, FAILED(message));
            decide(me, message)
        fi
    }
    od
}

init
{
    byte crashes, evictions, i;

    atomic {
        for (i : 0 .. N * N - 1) {
            run react(i / N, i % N)
        }
        i = 0
    }
    do
    :: atomic {
        crashes < CRASHES ->
        select (i : 0 .. N - 1);
        if
        :: !HAS(gone, i) -> d_step { crash(i); crashes++ }
        :: !HAS(gone, i) && evictions < EVICTIONS -> evictions++; crashes++
        :: else
        fi;
        gone = gone | BIT(i);
        i = 0
    }
    :: break
    od;

    /* Termination: once nothing can happen any more, every survivor has decided. */
    timeout;
    for (i : 0 .. N - 1) {
        assert(HAS(gone, i) || decision[i] != 0)
    }
}
