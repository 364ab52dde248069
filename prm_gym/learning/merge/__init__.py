"""The default learner: state merging and local search on pooled counts, with its queries."""
