/* Times the exported program NAME on the inputs in a file, and prints seconds as JSON. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef MUJOCO
#include <mujoco/mujoco.h>
#endif

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define OUR(name) JOIN(NAME, name)

enum { MOST_CALLS = 20000 };
static double times[MOST_CALLS], mujoco_times[MOST_CALLS];
static OUR(inputs) in;
static OUR(outputs) out;

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + 1e-9 * t.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

#ifdef MUJOCO
/* Times the same step in MuJoCo, and checks that it reaches the same state. */
static void time_mujoco(int from, int to) {
  static mjModel *model;
  static mjData *data;
  if (!model) data = mj_makeData(model = mj_loadXML("model.xml", NULL, NULL, 0));
  for (int call = from; call < to; call++) {
    const double started = now();
    for (int i = 0; i < model->nq; i++) data->qpos[i] = in.qpos[i];
    for (int i = 0; i < model->nv; i++) data->qvel[i] = in.qvel[i], data->qacc_warmstart[i] = 0;
    for (int i = 0; i < model->nu; i++) data->ctrl[i] = in.ctrl[i];
    mj_step(model, data);
    mujoco_times[call] = now() - started;
  }
  for (int i = 0; i < model->nv; i++)
    if (!(fabs(data->qvel[i] - out.result_1[i]) < 1e-3)) exit(2);
}
#else
static void time_mujoco(int from, int to) { (void)from, (void)to; }
#endif

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  void *workspace = aligned_alloc(64, OUR(workspace_size)());
  if (!file || !fread(&in, 1, sizeof in, file)) return 1;
  for (int i = 0; i < MOST_CALLS; i++) times[i] = now(); /* warms the clock and this array */
  if (OUR(warm_up)(workspace, &in, &out)) return 1;

  int count = 0;
  for (const double end = now() + 0.5; count < MOST_CALLS && now() < end;) {
    const int from = count; /* the two engines take turns */
    for (; count < from + 200; count++) {
      const double started = now();
      OUR(call)(workspace, &in, &out);
      times[count] = now() - started;
    }
    time_mujoco(from, count);
  }
  const double first = times[0];
  qsort(times, count, sizeof *times, ascending);
  qsort(mujoco_times, count, sizeof *times, ascending);
  printf("{\"first\": %g, \"median\": %g, \"p99\": %g, \"mujoco\": %g}\n", first, times[count / 2],
         times[count * 99 / 100], mujoco_times[count / 2]);
}
