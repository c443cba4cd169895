"""How the registry scales, on PostgreSQL and MinIO. `docs/performance.md` has the figures."""
