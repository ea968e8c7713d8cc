"""A seeded search for problems on which a fit crashes, stalls or wrongly claims the optimum."""
