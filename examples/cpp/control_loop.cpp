// Tracks a simulated robot at 1 kHz with the Kalman filter of examples/workloads/ekf.py.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <thread>

#include "ekf.h"

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Stands in for the hardware: it drives in a circle, and measures its range to four beacons.
struct Robot {
  float x = 1.0f, y = 0.5f, heading = 0.3f, speed = 1.0f;

  void drive(const float (&control)[2]) {
    constexpr float dt = 0.01f;  // the filter's own step, so the simulation runs at 10x
    x += dt * speed * std::cos(heading);
    y += dt * speed * std::sin(heading);
    heading += dt * control[1];
    speed += dt * control[0];
  }

  void measure(float (&ranges)[4]) const {
    constexpr float beacons[4][2] = {{5, 0}, {0, 5}, {-5, 0}, {0, -5}};
    for (int i = 0; i < 4; i++) ranges[i] = std::hypot(beacons[i][0] - x, beacons[i][1] - y);
  }
};

int main() {
  // Everything that allocates happens before the loop.
  const std::unique_ptr<void, void (*)(void*)> workspace(
      std::aligned_alloc(64, ekf_workspace_size()), std::free);
  Robot robot;
  ekf_inputs in{};
  ekf_outputs out{};
  in.control[1] = 0.8f;
  for (int i = 0; i < 4; i++) {
    in.belief_covariance[i][i] = 1.0f;
    in.noise[i][i] = 0.01f;
  }
  robot.measure(in.measured);
  if (const int error = ekf_warm_up(workspace.get(), &in, &out)) {
    std::fprintf(stderr, "the filter cannot run here: error %d, see ekf.h\n", error);
    return EXIT_FAILURE;
  }

  Clock::duration slowest{};
  auto deadline = Clock::now();
  for (int tick = 0; tick < 1000; tick++) {
    robot.drive(in.control);
    robot.measure(in.measured);

    const auto start = Clock::now();
    if (ekf_call(workspace.get(), &in, &out) != JAXDEPOT_OK) return EXIT_FAILURE;
    slowest = std::max(slowest, Clock::now() - start);

    std::memcpy(in.belief_mean, out.mean, sizeof out.mean);
    std::memcpy(in.belief_covariance, out.covariance, sizeof out.covariance);
    std::this_thread::sleep_until(deadline += 1ms);
  }

  std::printf("position error: %.4f m\n", std::hypot(out.mean[0] - robot.x, out.mean[1] - robot.y));
  std::printf("slowest call: %.1f us\n", std::chrono::duration<double, std::micro>(slowest).count());
}
