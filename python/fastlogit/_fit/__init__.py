"""From data and settings to models: scaling, jobs for the core, separation and reports."""
