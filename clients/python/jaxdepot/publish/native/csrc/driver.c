/* Runs a library once, for the check of a push: inputs from stdin, and outputs to stdout.
 * Arguments: how many inputs there are, then the size of each input and output. */
#include <stdio.h>
#include <stdlib.h>

#include "library.h"

size_t PUBLIC(workspace_size)(void);
int PUBLIC(run)(void *workspace, const void *const *inputs, void *const *outputs);

int main(int argc, char **argv) {
  const int inputs = atoi(argv[1]), count = argc - 2;
  void **buffers = calloc(count + 1, sizeof *buffers);
  char *workspace = aligned_alloc(64, PUBLIC(workspace_size)());
  /* What a program reads before it has written it, shows as NaN. */
  for (size_t i = 0; i < PUBLIC(workspace_size)(); i++) workspace[i] = (char)0xff;
  for (int i = 0; i < count; i++) {
    const size_t size = atol(argv[2 + i]);
    buffers[i] = malloc(size);
    if (i < inputs && fread(buffers[i], 1, size, stdin) != size) return 100;
  }
  const int error = PUBLIC(run)(workspace, (const void *const *)buffers, buffers + inputs);
  for (int i = 0; i < count; i++) {
    if (i >= inputs && !error) fwrite(buffers[i], 1, atol(argv[2 + i]), stdout);
    free(buffers[i]);
  }
  free(buffers);
  free(workspace);
  return error;
}
