# TopoBench's encoder, wrapper and readout around a coface backbone.
_target_: topobench.model.TBModel
compile: false

feature_encoder:
  _target_: topobench.nn.encoders.AllCellFeatureEncoder
  in_channels: ${infer_in_channels:${dataset},${oc.select:transforms,null}}
  out_channels: 64
  proj_dropout: 0.0

backbone:
  width: ${model.feature_encoder.out_channels}

backbone_wrapper:
  _target_: topobench.nn.wrappers.${.wrapper_name}
  _partial_: true
  out_channels: ${model.feature_encoder.out_channels}
  num_cell_dimensions: ${model.readout.num_cell_dimensions}

readout:
  _target_: topobench.nn.readouts.${.readout_name}
  readout_name: PropagateSignalDown
  pooling_type: sum
  hidden_dim: ${model.feature_encoder.out_channels}
  out_channels: ${dataset.parameters.num_classes}
  task_level: ${define_task_level:${dataset.parameters.task_level},${dataset.split_params.learning_setting}}
  num_cell_dimensions: ${infer_num_cell_dimensions:${oc.select:model.feature_encoder.selected_dimensions,null},${model.feature_encoder.in_channels}}
