#!/usr/bin/env bash
# The grids behind docs/results/challenge.md. Usage: challenges.sh OUT [NAME ...]
# Each grid continues if repeated. Its results.json and heatmaps are copied to benchmarks/results.
# benchmarks/unfinished holds the scores so far of grids with the protocol's three seeds. To go on:
#   SEEDS="42 43 44" benchmarks/challenges.sh benchmarks/unfinished NAME
set -euo pipefail
out=$1
shift
four=(--settings h_lo__d_hi__pl_lo h_mid__d_lo__pl_hi h_hi__d_lo__pl_hi h_hi__d_hi__pl_lo)
control=("${four[@]}" --tasks community_detection)
all=(belief-small belief belief-encoder belief-unfitted {gcn,polynormer}-raw gcn-published
  {airtnn,airtnn-laplacian,biscnn,polynormer}-{published,tuned})

for name in "${@:-${all[@]}}"; do
  case $name in
    belief-small) options=(--preset small) ;;
    belief) options=("${four[@]}") ;;
    belief-encoder) options=("${control[@]}" --preset small --epochs 15 --set raw_features=false encoder=graph_norm) ;;
    belief-unfitted)
      options=("${four[@]}" --tasks triangle_counting --preset small --epochs 20) ;;
    biscnn-tuned) options=("${four[@]}" --model biscnn --epochs 35) ;;
    *-raw) options=("${control[@]}" --epochs 30 --model "${name%-raw}" --max-rank 2 --set encoder=linear structure=triangles) ;;
    *-published) options=(--model "${name%-published}" --preset published) ;;
    *-tuned) options=("${four[@]}" --model "${name%-tuned}") ;;
  esac
  coface challenge --out "$out/$name" --seeds ${SEEDS:-42} ${WORKERS:+--workers "$WORKERS"} "${options[@]}"
  mkdir -p "$(dirname "$0")/results/$name"
  cp "$out/$name"/{results.json,*.png} "$(dirname "$0")/results/$name"
done
