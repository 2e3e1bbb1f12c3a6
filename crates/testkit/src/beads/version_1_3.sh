# shellcheck shell=bash disable=SC2154
# The rules that bd 1.3 adds to those of 0.62, as its source has them. $real is bd 0.62.

verb=$1 id=${*: -1} actor=tester
for word; do
    case $word in
        --actor=*) actor=${word#*=} ;;
        --assignee=*) reassigns=1 ;;
        --json) prints_json=1 ;;
    esac
done

refuse() { echo "$1" >&2; exit 1; }
holder() { "$real" list --json --status=in_progress --id="$id" | sed -n 's/^ *"assignee": "\(.*\)",$/\1/p'; }

if [[ $verb == heartbeat ]]; then
    [[ $(holder) == "$actor" ]] || refuse "Error: heartbeat $id: it is not held by $actor"
    echo "$id $actor" >>../heartbeats
    exit
fi
if [[ $verb == update && $reassigns ]]; then
    held_by=$(holder)
    [[ ${held_by:-$actor} == "$actor" ]] || refuse "cannot reassign $id: held by \"$held_by\" (in_progress)"
fi
if [[ $verb == close ]]; then
    children=$("$real" list --json --parent="$id" | grep -c '"parent":')
    ((children == 0)) || refuse "cannot close $id: $children open child issue(s)"
fi
if [[ $prints_json && $BD_JSON_ENVELOPE == 1 ]]; then
    data=$("$real" "$@") && echo "{\"schema_version\": 1, \"data\": $data}"
    exit
fi
exec "$real" "$@"
