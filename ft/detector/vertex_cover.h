/* A greedy weighted vertex cover of the broken links: the vertices that must exit so that no broken
 * link is left. A vertex is a node or a process. The choice depends on the set of links alone, so
 * all processes that know them choose alike. */
#ifndef BH_FT_DETECTOR_VERTEX_COVER_H
#define BH_FT_DETECTOR_VERTEX_COVER_H

#include "runtime/proc/peer.h"

struct bh_vertex {
    uint64_t name;
    int ranks;        /* that would be lost with it; for the caller to fill in */
    bh_peer_id first; /* the lowest of them; for the caller to fill in */
    int degree;
};

/* Zero it. */
struct bh_vertex_cover {
    struct bh_vertex *vertices;
    int vertex_count;
    struct bh_edge {
        int a, b;
    } * links;
    int link_count;
};

void bh_vertex_cover_add_link(struct bh_vertex_cover *cover, uint64_t a, uint64_t b);

/* NULL if it has no broken link. */
struct bh_vertex *bh_vertex_cover_find(const struct bh_vertex_cover *cover, uint64_t name);

/* Greedily takes the vertex that covers most links for each rank lost, the higher of equals.
 * Returns whether `name` is among those taken, and frees the cover. */
bool bh_vertex_cover_takes(struct bh_vertex_cover *cover, uint64_t name);

#endif
