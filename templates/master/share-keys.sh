# shellcheck shell=bash
# Prepares this master for others beside it, and prints the keys that they need, as JSON by path.

for program in kube-scheduler kube-controller-manager; do
  grep -q -e --leader-elect=false $MANIFESTS/$program.yaml || continue
  sed 's/--leader-elect=false/--leader-elect=true/' $MANIFESTS/$program.yaml | put_manifest $program
done

cd $DATA/keys
find . -type f -printf '%P\n' | while read -r path; do jq -Rs --arg path "$path" '{($path): .}' "$path"; done | jq -s add
