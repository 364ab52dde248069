"""`--seeds`: one command run for many seeds, here or on a Dask cluster."""
