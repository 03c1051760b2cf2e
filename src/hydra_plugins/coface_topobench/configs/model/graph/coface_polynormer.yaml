defaults:
  - /model/coface/common@_here_
  - _self_

model_name: coface_polynormer
model_domain: graph

backbone:
  _target_: coface.Polynormer
  heads: 1
  local_layers: 3
  global_layers: 2
  dropout: 0.3
  in_dropout: 0.15

backbone_wrapper:
  wrapper_name: GNNWrapper
  residual_connections: false

readout:
  readout_name: NoReadOut
