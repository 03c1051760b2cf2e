defaults:
  - /model/cell/coface_airtnn@_here_
  - _self_

model_name: coface_airtnn_laplacian

backbone:
  shifts: laplacian
  channel:
    ideal: true
