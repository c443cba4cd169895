/* Runs libprogram.so on the inputs in stdin, and writes its outputs to stdout. Arguments: how many
 * inputs there are, then the size of each input and output. Every buffer has its exact size. */
#include <stdio.h>
#include <stdlib.h>

#include "program.h"

int main(int argc, char **argv) {
  const int inputs = atoi(argv[1]), count = argc - 2;
  void *buffers[count], *workspace = aligned_alloc(64, program_workspace_size());
  for (int i = 0; i < count; i++) {
    const size_t size = atol(argv[2 + i]);
    buffers[i] = malloc(size);
    if (i < inputs && fread(buffers[i], 1, size, stdin) != size) return 100;
  }
  int error = program_warm_up_flat(workspace, (const void *const *)buffers, buffers + inputs);
  if (!error) error = program_run(workspace, (const void *const *)buffers, buffers + inputs);
  for (int i = 0; i < count; i++) {
    if (i >= inputs && !error) fwrite(buffers[i], 1, atol(argv[2 + i]), stdout);
    free(buffers[i]);
  }
  free(workspace);
  return error;
}
