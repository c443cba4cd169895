"""What operators' commands do beyond one request: each module is one job, and prints nothing."""
