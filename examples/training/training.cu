/* Data-parallel training that outlives a rank: logistic regression by gradient descent.
 *
 *     bulkhead run -n 4 training [FAILING STEP]
 *
 * Each rank keeps a share of the samples on its GPU, and the gradient is summed there. Rank FAILING
 * kills itself at STEP; the others share out its samples, go back to the last checkpoint, and reach
 * the same loss as an undisturbed run. */
#include <bulkhead.h>
#include <cuda_runtime.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int SAMPLES = 2048, FEATURES = 32, STEPS = 100, STEPS_PER_SAVE = 20, THREADS = 128;
constexpr float RATE = 4;

struct Share {
    int first, count;
    float *features; /* a row for each feature */
    float *labels, *errors, *losses;
};

struct Model {
    float *weights;
    float *sums; /* the gradient, and behind it the loss */
    int step;
};

/* From -1 to 1; the same for a sample, whichever rank asks. */
__device__ static float noise(unsigned sample, unsigned feature)
{
    unsigned bits = (sample * FEATURES + feature + 1) * 2654435761U;

    bits = (bits ^ bits >> 15) * 2246822519U;
    return (float)((bits ^ bits >> 13) & 0xffff) / 32768 - 1;
}

/* Stands for reading this rank's part of a data set. */
__global__ void load_samples(Share share)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float score = 0;

    if (i >= share.count)
        return;
    for (int f = 0; f < FEATURES; f++) {
        share.features[f * share.count + i] = noise(share.first + i, f);
        score += share.features[f * share.count + i] * noise(SAMPLES, f);
    }
    share.labels[i] = score > 0;
}

__global__ void predict(Share share, const float *weights)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float score = 0;

    if (i >= share.count)
        return;
    for (int f = 0; f < FEATURES; f++)
        score += share.features[f * share.count + i] * weights[f];
    share.errors[i] = 1 / (1 + expf(-score)) - share.labels[i];
    share.losses[i] = log1pf(expf(share.labels[i] > 0 ? -score : score));
}

__global__ void sum_share(Share share, float *sums)
{
    int f = threadIdx.x;
    float sum = 0;

    for (int i = 0; i < share.count; i++)
        sum +=
            f < FEATURES ? share.errors[i] * share.features[f * share.count + i] : share.losses[i];
    sums[f] = sum / SAMPLES;
}

__global__ void descend(float *weights, const float *gradient)
{
    weights[threadIdx.x] -= RATE * gradient[threadIdx.x];
}

/* A rank whose GPU has failed just leaves; to the others that is a failure like any other. */
static void check(cudaError_t error)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "training: %s\n", cudaGetErrorString(error));
    exit(1);
}

static float *allocate(size_t count)
{
    void *memory;

    check(cudaMalloc(&memory, count * sizeof(float)));
    return (float *)memory;
}

/* This suits the policy here, shrink. A respawned process has an MPI_COMM_WORLD of its own, and
 * would choose by team->origin instead. */
static void choose_gpu()
{
    MPI_Comm node;
    int rank, gpus;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &rank);
    MPI_Comm_free(&node);
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(rank % gpus));
}

static int take_step(bulkhead_team *team, const Share &share, Model &model)
{
    float loss;
    int error;

    predict<<<share.count / THREADS + 1, THREADS>>>(share, model.weights);
    sum_share<<<1, FEATURES + 1>>>(share, model.sums);
    check(cudaDeviceSynchronize());
    error = MPI_Allreduce(MPI_IN_PLACE, model.sums, FEATURES + 1, MPI_FLOAT, MPI_SUM, team->comm);
    if (error != MPI_SUCCESS)
        return error;
    descend<<<1, FEATURES>>>(model.weights, model.sums);
    if (++model.step % STEPS_PER_SAVE != 0)
        return MPI_SUCCESS;
    check(cudaMemcpy(&loss, model.sums + FEATURES, sizeof loss, cudaMemcpyDeviceToHost));
    if (team->rank == 0)
        printf("step %3d: loss %.3f on %d ranks\n", model.step, loss, team->size);
    return bulkhead_save(team);
}

static int train(bulkhead_team *team, Share &share, Model &model, int failing, int fatal_step)
{
    int found, error;

    share.first = SAMPLES * team->rank / team->size;
    share.count = SAMPLES * (team->rank + 1) / team->size - share.first;
    load_samples<<<share.count / THREADS + 1, THREADS>>>(share);
    check(cudaMemset(model.weights, 0, FEATURES * sizeof(float)));
    model.step = 0;
    error = bulkhead_restore(team, &found);
    if (error == MPI_SUCCESS && team->rank == 0 && team->repairs > 0)
        printf("going on from step %d with %d ranks\n", model.step, team->size);
    while (error == MPI_SUCCESS && model.step < STEPS) {
        if (team->origin == failing && model.step == fatal_step)
            raise(SIGKILL);
        error = take_step(team, share, model);
    }
    return error;
}

int main(int argc, char **argv)
{
    int failing = argc == 3 ? atoi(argv[1]) : -1, fatal_step = argc == 3 ? atoi(argv[2]) : -1;
    bulkhead_team *team;
    int error;

    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    choose_gpu();

    /* Room for all samples, since shares grow when ranks die. */
    Share share = {0,
                   0,
                   allocate(SAMPLES * FEATURES),
                   allocate(SAMPLES),
                   allocate(SAMPLES),
                   allocate(SAMPLES)};
    Model model = {allocate(FEATURES), allocate(FEATURES + 1), 0};

    if (bulkhead_start(MPI_COMM_WORLD, NULL, &team) != MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, 1);
    /* Every rank holds the whole model, so any survivor's copy will do. */
    bulkhead_protect_slice(team, 0, model.weights, FEATURES * sizeof(float), 0);
    bulkhead_protect_slice(team, 1, &model.step, sizeof model.step, 0);
    do
        error = train(team, share, model, failing, fatal_step);
    while (bulkhead_commit(team, error == MPI_SUCCESS) != MPI_SUCCESS &&
           (error = bulkhead_repair(team)) == MPI_SUCCESS);
    bulkhead_finish(&team);
    MPI_Finalize();
    return error == MPI_SUCCESS ? 0 : 1;
}
