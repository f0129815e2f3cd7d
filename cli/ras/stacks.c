/* `bulkhead stacks`: the ranks' stacks as one tree, in which ranks part where their frames differ.
 */
#include "cli/ras/commands.h"
#include "cli/ras/stack_collection.h"
#include "ras/model/describe.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: bulkhead stacks [OPTION]... [JOB]\n\n"
    "Prints the stacks of a running job's ranks, merged into one tree.\n" BH_HELP_JOB
    "It is not needed while only one job runs.\n\n"
    "  -f, --format FORMAT      text (default), json, or folded for flame graphs\n"
    "      --rank N             only this rank of MPI_COMM_WORLD\n"
    "  -v, --verbose            also the frames before main and inside MPI calls\n"
    "  -t, --timeout TIME       how long to wait for silent ranks (default 5s; 0: for ever)\n\n"
    "Exit status: 0 if every living rank gave its stack, 1 if only some did, 2 if none did.\n";

/* The nodes are in the order of printing, each before its callees. */
struct node {
    const struct bh_ras_frame *frame;
    struct bh_ras_set processes;
    int depth, ending; /* how many stacks end here */
    bool has_siblings;
};

struct tree {
    const struct bh_ras_snapshot *snapshot;
    struct node *nodes;
    int count;
};

static const struct bh_ras_stack *stack_of(const struct tree *tree, int process)
{
    return tree->snapshot->processes[process].stack;
}

/* Pushes the callees at that depth, so that the most common is on top. */
static int push_callees(const struct tree *tree, const struct bh_ras_set *processes, int depth,
                        struct tree *open)
{
    struct bh_ras_group_by alike = {0};
    int ending;

    for (int i = 0; i < processes->count; i++) {
        const struct bh_ras_stack *stack = stack_of(tree, processes->at[i]);
        struct bh_ras_string name;

        if (stack->count == depth)
            continue;
        name = bh_ras_format_frame(&stack->frames[depth]);
        bh_ras_group_by_add(&alike, BH_RAS_KEY((int64_t)bh_hash(0, name.text, strlen(name.text))),
                            processes->at[i]);
    }
    bh_ras_group_by_sort(&alike);
    ending = processes->count - alike.total;
    for (int i = alike.count; i-- > 0;) {
        const struct bh_ras_set *items = &alike.classes[i].items;

        open->nodes[open->count++] =
            (struct node){&stack_of(tree, items->at[0])->frames[depth],
                          {bh_memdup(items->at, (size_t)items->count * sizeof(int)), items->count},
                          depth,
                          .has_siblings = items->count < processes->count || depth == 0};
    }
    bh_ras_group_by_free(&alike);
    return ending;
}

static struct tree merge(const struct bh_ras_snapshot *snapshot, const struct bh_ras_set *processes)
{
    struct tree tree = {snapshot};
    struct tree open = {.nodes = bh_alloc((size_t)processes->count * sizeof(struct node))};

    push_callees(&tree, processes, 0, &open);
    while (open.count > 0) {
        struct node node = open.nodes[--open.count];

        node.ending = push_callees(&tree, &node.processes, node.depth + 1, &open);
        *bh_ras_push(tree.nodes, tree.count) = node;
    }
    free(open.nodes);
    return tree;
}

/* Ranks are named where they part from others. */
static void print_text(const struct tree *tree)
{
    for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        printf("%*s%s", 2 * node->depth, "", bh_ras_format_frame(node->frame).text);
        if (node->has_siblings)
            printf("  [%s]", bh_ras_format_ranks(tree->snapshot, &node->processes).text);
        putchar('\n');
    }
}

static void print_folded(const struct tree *tree)
{
    for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        for (int depth = 0; depth <= node->depth && node->ending > 0; depth++) {
            struct bh_ras_string name =
                bh_ras_format_frame(&stack_of(tree, node->processes.at[0])->frames[depth]);

            for (char *separator; (separator = strchr(name.text, ';')) != NULL;)
                *separator = ':';
            printf(depth < node->depth ? "%s;" : "%s ", name.text);
        }
        if (node->ending > 0)
            printf("%d\n", node->ending);
    }
}

static json_t *ranks_to_json(const struct bh_ras_snapshot *snapshot, const struct bh_ras_set *set)
{
    json_t *ranks = json_array();

    for (int i = 0; i < set->count; i++)
        json_array_append_new(ranks,
                              json_integer(bh_ras_world_rank(&snapshot->processes[set->at[i]])));
    return ranks;
}

static void print_json(const struct tree *tree, const struct bh_ras_set *missing)
{
    json_t **callees = bh_alloc((size_t)(tree->count + 1) * sizeof(json_t *)); /* by depth */

    callees[0] = json_array();
    for (const struct node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        json_t *object = bh_ras_frame_to_json(node->frame);

        json_object_set_new(object, "ranks", ranks_to_json(tree->snapshot, &node->processes));
        json_object_set_new(object, "callees", callees[node->depth + 1] = json_array());
        json_array_append_new(callees[node->depth], object);
    }
    bh_ras_json_write(stdout,
                      json_pack("{si ss so so}", "schema", BH_RAS_SCHEMA, "job",
                                bh_ras_job_id(tree->snapshot->job->number).text, "missing",
                                ranks_to_json(tree->snapshot, missing), "roots", callees[0]),
                      true);
    free(callees);
}

/* `rank` is -1 for any. */
static struct bh_ras_set choose(const struct bh_ras_snapshot *snapshot, int rank,
                                bool (*fits)(const struct bh_ras_process *process))
{
    struct bh_ras_set chosen = {0};

    for (int i = 0; i < snapshot->process_count; i++)
        if (fits(&snapshot->processes[i]) &&
            (rank < 0 ||
             snapshot->processes[i].identity->id == bh_peer_id_of(snapshot->job->number, rank)))
            bh_ras_set_add(&chosen, i);
    return chosen;
}

static bool has_answered(const struct bh_ras_process *process)
{
    return process->answer != NULL;
}

static bool has_stack(const struct bh_ras_process *process)
{
    return process->stack != NULL;
}

static bool lacks_stack(const struct bh_ras_process *process)
{
    return process->state < BH_RAS_DEAD && process->stack == NULL;
}

static int print(const struct bh_ras_snapshot *snapshot, const struct bh_ras_options *options)
{
    struct bh_ras_set found = choose(snapshot, options->rank, has_stack);
    struct bh_ras_set missing = choose(snapshot, options->rank, lacks_stack);
    struct tree tree = merge(snapshot, &found);

    if (options->is_folded)
        print_folded(&tree);
    else if (options->style.format == BH_RAS_JSON)
        print_json(&tree, &missing);
    else
        print_text(&tree);
    if (missing.count > 0)
        bh_log("%s gave no stack: stopped, starved, or running with signals blocked",
               bh_ras_format_ranks(snapshot, &missing).text);
    else if (found.count == 0)
        bh_log("the job has no living rank %d", options->rank);
    for (int i = 0; i < tree.count; i++)
        free(tree.nodes[i].processes.at);
    free(tree.nodes);
    free(found.at);
    free(missing.at);
    return found.count == 0 ? BH_EXIT_NO_ANSWER : missing.count > 0 ? BH_EXIT_FINDINGS : 0;
}

int bh_command_stacks(int argc, char **argv)
{
    const struct bh_ras_options options = bh_ras_options_parse(
        argc, argv,
        BH_TAKES_JOB | BH_TAKES_FORMAT | BH_TAKES_TIMEOUT | BH_TAKES_RANK | BH_TAKES_STACKS, help);
    struct bh_job_addresses addresses = bh_job_addresses_find(&options);
    struct bh_reply reply = bh_fetch(&addresses, options.timeout, "SNAPSHOT", true);
    struct bh_ras_set targets = choose(reply.snapshot, options.rank, has_answered);
    int status;

    bh_stacks_collect(&addresses, reply.snapshot, &targets, options.timeout, options.style.verbose);
    status = print(reply.snapshot, &options);
    free(targets.at);
    bh_stacks_free(reply.snapshot);
    bh_reply_free(&reply);
    bh_job_addresses_free(&addresses);
    if (fflush(stdout) != 0 || ferror(stdout))
        bh_ras_fail("cannot write the stacks: %s", bh_explain_errno(errno));
    return status;
}
