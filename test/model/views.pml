/* The membership views of ft/detector/view.c and the quorum rule of majority.c, for Spin. Sets of
 * ranks are bit masks, and a view is named by the ranks that it leaves out.
 *
 * There is no time. Any rank may exclude any others at any point, which covers every timeout,
 * partition and flood; and it may hear at any point of a crash or a commit, or never. The assertion
 * is that no two living ranks take each other for failed.
 *
 * Each of these plants a bug:
 *   -DUNCOMMITTED  a rank evicts on its own signature, without waiting for the others'
 *   -DFORGETFUL    the dead leave the count at once, without a view
 *   -DUNFENCED     a rank signs without killing the excluded ranks on its node */
#ifndef N
#define N 4 /* 5 at most */
#endif
#ifndef PER_NODE
#define PER_NODE 1
#endif

#define ALL (BIT(N) - 1)
#define BIT(rank) (1 << (rank))
#define HAS(set, rank) (((set) >> (rank)) & 1)
#define NODE(rank) ((BIT(PER_NODE) - 1) << (rank) / PER_NODE * PER_NODE & ALL)

#ifdef FORGETFUL
#define IS_FORGOTTEN(rank) HAS(crashed, rank)
#else
#define IS_FORGOTTEN(rank) false
#endif

byte crashed;
byte signers[32]; /* of each view */

/* Of each rank: the views that it has signed and seen committed last. */
byte proposed[N], committed[N];

hidden byte k;
hidden short lead, tie_break;
hidden byte has_rival;

/* Hearing of more crashes only helps a rank, so it knows of all. */
inline count_votes(me, view)
{
    lead = 0;
    tie_break = 0;
    has_rival = false;
    for (k : 0 .. N - 1) {
        if
        :: !HAS(view, k) ->
            lead++;
            tie_break = (tie_break == 0 -> 1 : tie_break)
        :: HAS(view & ~committed[me], k) && (NODE(k) & ~view) == 0 && !IS_FORGOTTEN(k) ->
            lead--;
            tie_break = (tie_break == 0 -> -1 : tie_break);
            has_rival = has_rival || !HAS(crashed, k)
        :: else
        fi
    }
    skip
}

inline crash(ranks)
{
    crashed = crashed | (ranks);
    for (k : 0 .. N - 1) {
        if
        :: HAS(crashed, k) -> proposed[k] = 0; committed[k] = 0
        :: else
        fi
    }
    skip
}

inline commit(me, view)
{
    committed[me] = view;
    for (k : 0 .. N - 1) {
        assert(!HAS(view & ~crashed, k) || !HAS(committed[k], me))
    }
    skip
}

#define EXTENDS(view, before) ((view) != (before) && ((view) & (before)) == (before))

/* What rank `me` does about one view that it is a member of. */
proctype react(byte me; byte view)
{
end:
    do
    :: d_step {
        !HAS(crashed, me) && EXTENDS(view, proposed[me]) ->
#ifndef UNFENCED
        crash(view & NODE(me));
#endif
        count_votes(me, view);
        if
        :: !has_rival || (lead != 0 -> lead : tie_break) > 0 ->
            proposed[me] = view;
            signers[view] = signers[view] | BIT(me)
#ifdef UNCOMMITTED
            ; commit(me, view)
#endif
        :: else -> crash(BIT(me))
        fi
    }
    :: d_step {
        !HAS(crashed, me) && (signers[view] | view) == ALL && EXTENDS(view, committed[me]) ->
        commit(me, view)
    }
    od
}

init
{
    byte me, view;

    atomic {
        for (me : 0 .. N - 1) {
            for (view : 1 .. ALL) {
                if
                :: !HAS(view, me) -> run react(me, view)
                :: else
                fi
            }
        }
        me = 0;
        view = 0
    }
    do
    :: atomic {
        select (me : 0 .. N - 1);
        skip;
        d_step { crash(BIT(me)) };
        me = 0
    }
    od
}
