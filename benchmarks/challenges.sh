#!/usr/bin/env bash
# The grids behind docs/results/challenge.md. Usage: challenges.sh OUT [NAME ...]
# Each grid continues if repeated. Its results.json and heatmaps are copied to benchmarks/results.
set -euo pipefail
out=$1
shift
four=(--seeds 42 --settings h_lo__d_hi__pl_lo h_mid__d_lo__pl_hi h_hi__d_lo__pl_hi h_hi__d_hi__pl_lo)
control=("${four[@]}" --tasks community_detection)
all=(belief-small belief belief-encoder {gcn,polynormer}-raw gcn-published
  {airtnn,airtnn-laplacian,biscnn,polynormer}-{published,tuned})

for name in "${@:-${all[@]}}"; do
  case $name in
    belief-small) options=(--preset small) ;;
    belief) options=("${four[@]}") ;;
    belief-encoder) options=("${control[@]}" --preset small --epochs 15 --set raw_features=false encoder=graph_norm) ;;
    biscnn-tuned) options=("${four[@]}" --model biscnn --epochs 35) ;;
    *-raw) options=("${control[@]}" --epochs 30 --model "${name%-raw}" --max-rank 2 --set encoder=linear structure=triangles) ;;
    gcn-published) options=(--seeds 42 --model gcn --preset published) ;;
    *-published) options=(--model "${name%-published}" --preset published) ;;
    *-tuned) options=("${four[@]}" --model "${name%-tuned}") ;;
  esac
  coface challenge --out "$out/$name" ${WORKERS:+--workers "$WORKERS"} "${options[@]}"
  mkdir -p "$(dirname "$0")/results/$name"
  cp "$out/$name"/{results.json,*.png} "$(dirname "$0")/results/$name"
done
