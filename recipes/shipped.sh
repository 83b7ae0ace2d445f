#!/usr/bin/env bash
# Trains the shipped models from nothing: recipes/shipped.sh DATA OUTPUT. The same command resumes a stopped run.
# They end up in OUTPUT/model. A number as a third argument replaces every stage's epochs, for a quick trial.
# Two stages may run at a time, each on THREADS threads (1 by default), and on a GPU if there is one. STAGES may name
# the only stages to run, so that a run can be shared between machines.
#
# DATA holds GTSRB, GTSDB, Belarus (Pascal VOC), StVO (SVG files named by sign number), Lettering (photographs
# without signs) and Night/train (frames of a drive at night). The fonts are those in DATA/fonts, a folder for each
# family, or else these packages of Debian's:
# fonts-roadgeek fonts-opendin fonts-routed-gothic fonts-roboto-unhinted fonts-open-sans fonts-clear-sans
# fonts-liberation fonts-lato fonts-manrope fonts-play fonts-league-spartan fonts-cabin fonts-dosis
set -euo pipefail
data=$(realpath "$1")
recipes=$(dirname "$(realpath "$0")")
trial_epochs=${3:-}
commit=${COMMIT:-$(git -C "$recipes" describe --always --dirty --exclude '*' 2>/dev/null || echo "an unknown commit")}
mkdir -p "$2"
cd "$2"

fonts=(/usr/share/fonts/truetype/{roadgeek,opendin,routed-gothic,roboto,open-sans,clear-sans,liberation,lato,manrope,play}
  /usr/share/fonts/opentype/{league-spartan,cabin,dosis})
if [ -d "$data/fonts" ]; then fonts=("$data"/fonts/*/); fi
# The photographs whose number ends in 0 or 5 are kept for the benchmarks.
mkdir -p lettering
ln -sf "$data"/Lettering/*[!05].* lettering

drawings=(--scenes "$data/GTSDB" --artwork "$data/StVO" "${fonts[@]/#/--fonts=}"
  --backgrounds "$data/Night/train" --more-labels "$recipes/night-signs.csv")
roads=("${drawings[@]}" --data "$data/GTSRB" --scene-range 0-499 --more-labels "$recipes/gtsdb-more-signs.csv"
  --photographs "$data/Belarus" --backgrounds lettering)
# Both thresholds were chosen on validation data.
detector=("${roads[@]}" --arch detector --threshold 0.22)
classifier=("${roads[@]}" --all-signs --partner detector --threshold 0.5 --batch-size 128)
# Linux then reuses the memory of large tensors, which saves a sixth of each step.
export MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=16000000000

# stage FOLDER EPOCHS OPTIONS...
stage() {
  if [ ! -e "$1/model.json" ] && [[ " ${STAGES:-$1} " == *" $1 "* ]]; then
    edgecaps train -o "$1" --epochs "${trial_epochs:-$2}" --threads "${THREADS:-1}" \
      --note "recipes/shipped.sh at $commit" "${@:3}"
  fi
}
trap wait EXIT

stage mounting 24 "${drawings[@]}" --arch mounting --scene-range 230-499 --mountings "$recipes/gtsdb-mountings.csv" \
  --batch-size 128 &
stage first-detector 5 "${detector[@]}" --batch-size 48 --learning-rate 0.008
stage detector 56 "${detector[@]}" --from first-detector --seed 1 --batch-size 64 --learning-rate 0.006
# The classifier learns to refuse the detector's false alarms. In the second round, those that still fool it come first.
stage first-classifier 110 "${classifier[@]}" --routing 2 --learning-rate 0.005
wait $!
stage second-classifier 28 "${classifier[@]}" --from first-classifier --seed 1 --learning-rate 0.0012 &
stage third-classifier 28 "${classifier[@]}" --from first-classifier --seed 2 --learning-rate 0.0012
wait $!
if [ -n "${STAGES:-}" ]; then exit; fi

if [ ! -e model/model.json ]; then python "$recipes/average.py" "$data/GTSRB" model {second,third}-classifier; fi
precisions=(--fp16 --int8)
if [ -n "$trial_epochs" ]; then precisions=(); fi # barely trained networks do not pass the gate in these
cp -r detector mounting model/
edgecaps export --model model "${precisions[@]}" --no-engines
