# One process and one whole model per GPU. Override the count with `accelerate launch --num_processes N`.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
# Precision is the recipe's, or --bf16's.
mixed_precision: "no"
dynamo_config:
  dynamo_backend: "no"
