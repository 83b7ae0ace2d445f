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
stage early-classifier "${roads[@]}" --all-signs --routing 2 --partner first --epochs 45
stage early-detector "${roads[@]}" --arch detector --from first --partner early-classifier --epochs 60
stage middle-classifier "${roads[@]}" --from early-classifier --partner early-detector --epochs 32
stage detector "${roads[@]}" --arch detector --from early-detector --partner early-classifier --epochs 45
stage late-classifier "${roads[@]}" --from middle-classifier --partner detector --epochs 9 --learning-rate 0.001
stage model "${roads[@]}" --from late-classifier --partner detector --epochs 11 --learning-rate 0.0007
cp -r detector model/
stage model/mounting "${drawings[@]}" --arch mounting --scene-range 230-499 --mountings "$recipes/gtsdb-mountings.csv" \
  --epochs 14
# Both thresholds were chosen on validation data.
edgecaps export --model model/detector --no-engines --threshold 0.25
edgecaps export --model model --fp16 --int8 --no-engines --threshold 0.5
