"""Model cards, uploads to the Hub, and the files that Inference Endpoints and Spaces need."""
