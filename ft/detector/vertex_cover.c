#include "ft/detector/vertex_cover.h"

#include <stdlib.h>

struct bh_vertex *bh_vertex_cover_find(const struct bh_vertex_cover *cover, uint64_t name)
{
    for (int i = 0; i < cover->vertex_count; i++)
        if (cover->vertices[i].name == name)
            return &cover->vertices[i];
    return NULL;
}

static int intern(struct bh_vertex_cover *cover, uint64_t name)
{
    const struct bh_vertex *vertex = bh_vertex_cover_find(cover, name);

    if (vertex != NULL)
        return (int)(vertex - cover->vertices);
    cover->vertices =
        bh_realloc(cover->vertices, (size_t)(cover->vertex_count + 1) * sizeof *vertex);
    cover->vertices[cover->vertex_count] = (struct bh_vertex){.name = name};
    return cover->vertex_count++;
}

void bh_vertex_cover_add_link(struct bh_vertex_cover *cover, uint64_t a, uint64_t b)
{
    struct bh_edge link;

    link.a = intern(cover, BH_MIN(a, b));
    link.b = intern(cover, BH_MAX(a, b));
    for (int i = 0; i < cover->link_count; i++)
        if (cover->links[i].a == link.a && cover->links[i].b == link.b)
            return;
    cover->links = bh_realloc(cover->links, (size_t)(cover->link_count + 1) * sizeof link);
    cover->links[cover->link_count++] = link;
    cover->vertices[link.a].degree++;
    cover->vertices[link.b].degree++;
}

static bool is_cheaper(const struct bh_vertex *a, const struct bh_vertex *b)
{
    int64_t gain = (int64_t)a->degree * b->ranks - (int64_t)b->degree * a->ranks;

    return gain != 0 ? gain > 0 : a->first > b->first;
}

static int take_one(struct bh_vertex_cover *cover)
{
    int taken = cover->links[0].a, kept = 0;

    for (int i = 0; i < cover->vertex_count; i++)
        if (cover->vertices[i].degree > 0 &&
            is_cheaper(&cover->vertices[i], &cover->vertices[taken]))
            taken = i;
    for (int i = 0; i < cover->link_count; i++) {
        struct bh_edge link = cover->links[i];

        if (link.a == taken || link.b == taken) {
            cover->vertices[link.a].degree--;
            cover->vertices[link.b].degree--;
        } else {
            cover->links[kept++] = link;
        }
    }
    cover->link_count = kept;
    return taken;
}

bool bh_vertex_cover_takes(struct bh_vertex_cover *cover, uint64_t name)
{
    bool is_taken = false;

    while (cover->link_count > 0 && !is_taken)
        is_taken = cover->vertices[take_one(cover)].name == name;
    free(cover->vertices);
    free(cover->links);
    return is_taken;
}
