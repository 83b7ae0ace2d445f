#!/usr/bin/env bash
# Trains the shipped models from nothing: recipes/shipped.sh DATA OUTPUT. The same command resumes a stopped run.
# They end up in OUTPUT/model. A number as a third argument replaces every stage's epochs, for a quick trial.
#
# DATA holds GTSRB, GTSDB, Belarus (Pascal VOC), StVO (SVG files named by sign number) and Lettering (photographs
# without signs). The fonts are those in DATA/fonts, a folder for each family, or else these packages of Debian's:
# fonts-roadgeek fonts-opendin fonts-routed-gothic fonts-roboto-unhinted fonts-open-sans fonts-clear-sans
# fonts-liberation fonts-lato fonts-manrope fonts-play fonts-league-spartan fonts-cabin fonts-dosis
set -euo pipefail
data=$(realpath "$1")
recipes=$(dirname "$(realpath "$0")")
trial_epochs=${3:-}
commit=$(git -C "$recipes" describe --always --dirty --exclude '*' 2>/dev/null || echo "an unknown commit")
mkdir -p "$2"
cd "$2"

fonts=(/usr/share/fonts/truetype/{roadgeek,opendin,routed-gothic,roboto,open-sans,clear-sans,liberation,lato,manrope,play}
  /usr/share/fonts/opentype/{league-spartan,cabin,dosis})
if [ -d "$data/fonts" ]; then fonts=("$data"/fonts/*/); fi
# The photographs whose number ends in 0 or 5 are kept for benchmarks/roads.py.
mkdir -p lettering
ln -sf "$data"/Lettering/*[!05].* lettering

drawings=(--scenes "$data/GTSDB" --artwork "$data/StVO" "${fonts[@]/#/--fonts=}")
roads=("${drawings[@]}" --data "$data/GTSRB" --scene-range 0-499 --more-labels "$recipes/gtsdb-more-signs.csv"
  --photographs "$data/Belarus" --backgrounds lettering)

# stage FOLDER EPOCHS OPTIONS...
stage() {
  if [ ! -e "$1/model.json" ]; then
    edgecaps train -o "$1" --epochs "${trial_epochs:-$2}" --threads 1 --note "recipes/shipped.sh at $commit" "${@:3}"
  fi
}

stage first-detector 7 "${roads[@]}" --arch detector --threshold 0.25 --learning-rate 0.008
# The classifier learns to refuse the first detector's false alarms, while the other two stages take a second core.
stage model 150 "${roads[@]}" --all-signs --routing 2 --batch-size 128 --learning-rate 0.005 --partner first-detector &
classifier=$!
trap wait EXIT
stage mounting 18 "${drawings[@]}" --arch mounting --scene-range 230-499 --mountings "$recipes/gtsdb-mountings.csv"
stage detector 110 "${roads[@]}" --arch detector --from first-detector --threshold 0.25 --seed 1 --learning-rate 0.005
wait "$classifier"

precisions=(--fp16 --int8)
if [ -n "$trial_epochs" ]; then precisions=(); fi  # barely trained networks do not pass the gate in these
cp -r detector mounting model/
# This threshold and the detector's were chosen on validation data.
edgecaps export --model model "${precisions[@]}" --no-engines --threshold 0.5
