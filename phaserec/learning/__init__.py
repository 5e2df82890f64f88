"""Learners, embeddings, losses, optimisation and shots."""
