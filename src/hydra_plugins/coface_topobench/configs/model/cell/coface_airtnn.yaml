defaults:
  - /model/coface/common@_here_
  - _self_

model_name: coface_airtnn
model_domain: cell

feature_encoder:
  selected_dimensions: [0, 1]

backbone:
  _target_: coface.AirTNN
  layers: 2
  order: 2
  shifts: pattern
  normalise: true
  channel:
    _target_: coface.Channel
    ideal: false
    delta: 1.0
    snr_db: 20.0

backbone_wrapper:
  wrapper_name: CCCNWrapper
