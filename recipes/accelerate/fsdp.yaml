# Weights, gradients and optimiser state sharded over the GPUs, for models too large for DDP.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 2
mixed_precision: "no"
dynamo_config:
  dynamo_backend: "no"
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  fsdp_state_dict_type: FULL_STATE_DICT
  # Every process needs real weights before sharding, to compute the frozen encoders' features.
  fsdp_cpu_ram_efficient_loading: false
