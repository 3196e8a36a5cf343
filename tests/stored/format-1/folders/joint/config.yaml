command: fit
seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 3
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: null
  enable_checkpointing: null
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  preferences: neighbours
  rules:
  - stv
  k: 2
  every: 1w
  encoder:
    name: ngram
    bits: 8
    dim: 4
    characters: 4
    trainable: true
  heads:
  - name: relevance
    loss: auto
    ridge: 1.5
  - name: group
    strength: 1.0
    conditional: false
  lexicon: 0.0
  self_train: true
  learning_rate: null
data:
  posts: posts.parquet
  keywords:
  - rent control
  - tenant
  - eviction
  - affordable housing
  - homeless
  users: null
  columns: null
  substring: false
  leaning: null
  held_out: null
  negatives: all
  balance_groups: false
  use_gold: false
  val_share: 0.1
  test_share: 0.3
  max_examples: 50000
  sample: null
  batch_size: 256
  seed: 0
task: joint
patience: null
optimizer: null
lr_scheduler: null
test: true
ckpt_path: null
provenance:
  data: c7b07ce8b69afa0f
  versions:
    fairzoo: 0.1.0
    zoo-example: 0.1.0
    torch: 2.13.0+cpu
    lightning: 2.6.6
    transformers: 5.27.1
    polars: 2.2.0
