defaults:
  - /model/coface/common@_here_
  - _self_

model_name: coface_biscnn
model_domain: simplicial

feature_encoder:
  selected_dimensions: [0, 1, 2]

backbone:
  _target_: coface.BiSCNN
  layers: 2
  normalise: true

backbone_wrapper:
  wrapper_name: SCCNNWrapper
