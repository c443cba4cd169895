/* What the parts of a library share. PREFIX is the program's name and a _, from the command line. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define PUBLIC(function) JOIN(PREFIX, function)

/* Generated, and compiled for the target's CPU. */
extern const size_t workspace_bytes;
extern const uint64_t signature_hash;
void run_schedule(char *restrict workspace, const void *const *inputs, void *const *outputs);

/* In entry.c. */
void run_in_xla_mode(void *workspace, const void *const *inputs, void *const *outputs);
