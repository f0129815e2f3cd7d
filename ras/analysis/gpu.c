/* Findings on the health of GPUs. Declared in ras/analysis/classify.h. */
#include "ras/analysis/finding.h"
#include "ras/model/describe.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* NVML takes seconds to start when all ranks of a node ask at once. */
    NVML_PATIENCE = 5 /* times the wait that counts as stalled */
};

struct sighting {
    int process;
    const struct bh_gpu_problem *problem;
};

bool bh_ras_gpu_problem_counts(const struct bh_ras_report *report,
                               const struct bh_gpu_problem *problem)
{
    return problem->kind != BH_GPU_NO_ANSWER ||
           problem->duration / NVML_PATIENCE >= report->stalled_after;
}

static int64_t hash_of(const char *text)
{
    return (int64_t)bh_hash(0, text, strlen(text));
}

static void add_finding(struct bh_ras_report *report, const struct sighting *sightings,
                        const struct bh_ras_set *alike)
{
    const struct sighting *first = &sightings[alike->at[0]];
    struct bh_ras_set ranks = {0};

    for (int i = 0; i < alike->count; i++)
        if (i == 0 || sightings[alike->at[i]].process != ranks.at[ranks.count - 1])
            bh_ras_set_add(&ranks, sightings[alike->at[i]].process);
    bh_ras_add_finding(
        report, first->problem->kind <= BH_GPU_ECC ? BH_RAS_FOUND_GPU : BH_RAS_FOUND_GPU_DEGRADED,
        ranks,
        bh_ras_format("GPU %d at %s on %s, of %s, %s (first seen %s ago)",
                      first->problem->cuda_index, first->problem->bus_id,
                      report->snapshot->processes[first->process].identity->host,
                      bh_ras_format_ranks(report->snapshot, &ranks).text, first->problem->text,
                      bh_ras_duration(first->problem->duration).text)
            .text);
}

/* Ranks that share a GPU see the same problem. The gravest come first. */
void bh_ras_find_gpu_problems(struct bh_ras_report *report)
{
    struct bh_ras_group_by alike = {0};
    struct sighting *sightings = NULL;
    int count = 0;

    for (int i = 0; i < report->snapshot->process_count; i++) {
        const struct bh_ras_process *process = &report->snapshot->processes[i];

        for (int j = 0; j < process->gpu_problem_count; j++) {
            const struct bh_gpu_problem *problem = &process->gpu_problems[j];

            if (!bh_ras_gpu_problem_counts(report, problem))
                continue;
            bh_ras_group_by_add(&alike,
                                BH_RAS_KEY((int64_t)process->identity->node,
                                           hash_of(problem->bus_id), hash_of(problem->text)),
                                count);
            *bh_ras_push(sightings, count) = (struct sighting){i, problem};
        }
    }
    for (uint32_t kind = 0; kind < BH_GPU_PROBLEM_KINDS && sightings != NULL; kind++)
        for (int i = 0; i < alike.count; i++)
            if (sightings[alike.classes[i].items.at[0]].problem->kind == kind)
                add_finding(report, sightings, &alike.classes[i].items);
    bh_ras_group_by_free(&alike);
    free(sightings);
}
