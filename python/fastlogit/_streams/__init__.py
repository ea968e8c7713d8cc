"""Data that is read afresh on every pass: chunks and Dask collections."""
