#!/usr/bin/env bash
# Trains the shipped models from nothing: recipes/shipped.sh DATA OUTPUT. The same command resumes a stopped run.
#
# DATA holds GTSRB, GTSDB, Belarus (Pascal VOC) and StVO (SVG files named by sign number). The fonts are Debian's:
# fonts-roadgeek fonts-opendin fonts-routed-gothic fonts-roboto-unhinted fonts-open-sans fonts-clear-sans
# fonts-liberation fonts-lato fonts-manrope fonts-play fonts-league-spartan fonts-cabin fonts-dosis
set -euo pipefail
data=$(realpath "$1")
recipes=$(dirname "$(realpath "$0")")
mkdir -p "$2"
cd "$2"

drawings=(--data "$data/GTSRB" --scenes "$data/GTSDB" --artwork "$data/StVO" --threads 1)
for font in truetype/{roadgeek,opendin,routed-gothic,roboto,open-sans,clear-sans,liberation,lato,manrope,play} \
  opentype/{league-spartan,cabin,dosis}; do
  drawings+=(--fonts "/usr/share/fonts/$font")
done
roads=("${drawings[@]}" --scene-range 0-499 --more-labels "$recipes/gtsdb-more-signs.csv" --photographs "$data/Belarus")

stage() {
  if [ ! -e "$1/model.json" ]; then edgecaps train "${@:2}" -o "$1"; fi
}

# Each stage learns from the false alarms of an earlier one. The first detector's threshold is never used.
stage first "${roads[@]}" --arch detector --epochs 5
stage classifier-1 "${roads[@]}" --all-signs --routing 2 --partner first --epochs 45
stage detector-1 "${roads[@]}" --arch detector --from first --partner classifier-1 --epochs 60
stage classifier-2 "${roads[@]}" --from classifier-1 --partner detector-1 --epochs 32
stage detector-2 "${roads[@]}" --arch detector --from detector-1 --partner classifier-1 --epochs 45
stage classifier-3 "${roads[@]}" --from classifier-2 --partner detector-2 --epochs 9 --learning-rate 0.001
stage classifier-4 "${roads[@]}" --from classifier-3 --partner detector-2 --epochs 11 --learning-rate 0.0007
stage classifier-5 "${roads[@]}" --from classifier-4 --partner detector-2 --epochs 42 --learning-rate 0.002
stage detector-3 "${roads[@]}" --arch detector --from detector-2 --partner classifier-4 --epochs 80 --learning-rate 0.003
stage classifier-6 "${roads[@]}" --from classifier-5 --partner detector-3 --epochs 26 --learning-rate 0.0012 --seed 1
stage detector "${roads[@]}" --arch detector --from detector-3 --partner classifier-5 --epochs 28 --learning-rate 0.0015 --seed 1
stage model "${roads[@]}" --from classifier-6 --partner detector --epochs 4 --learning-rate 0.0004 --seed 2
cp -r detector model/
stage model/mounting "${drawings[@]}" --arch mounting --scene-range 230-499 --mountings "$recipes/gtsdb-mountings.csv" \
  --epochs 16
# Both thresholds were chosen on validation data.
edgecaps export --model model/detector --no-engines --threshold 0.15
edgecaps export --model model --fp16 --int8 --no-engines --threshold 0.5
