#!/bin/sh
# Waits for a controller's verdict on one generation of one object. It needs kubectl
# and the right to get the object; --retry also needs the right to patch it.
set -u

usage='usage: wait.sh [options] TYPE/NAME [kubectl flags]
  --timeout TIME      seconds, or a whole number with s, m or h (default 5m)
  --generation N      the generation to wait for (default: the current one)
  --retry CONTROLLER  first ask this controller to retry its failed steps
exit: 0 ready, 1 stalled, 2 bad arguments, 3 timed out,
      4 no verdict can come: unreadable, deleted, re-created or edited again'

# A message is text from elsewhere: it gets one line, and no say over the terminal.
say() { printf '%s\n' "$(printf %s "$1" | LC_ALL=C tr '\n\t' '  ' | LC_ALL=C tr -d '\000-\037\177')"; }
fail() { say "$2" >&2; exit "$1"; }
misuse() { printf 'wait.sh: %s\n%s\n' "$1" "$usage" >&2; exit 2; }
is_count() { case $1 in '' | *[!0-9]* | 0?* | ??????????*) return 1 ;; esac; }

# Take out the script's own options. What is left in "$@" goes to kubectl.
timeout=5m wanted='' controller='' left=$#
while [ "$left" -gt 0 ]; do
  arg=$1 left=$((left - 1))
  shift
  case $arg in --timeout | --generation | --retry)
    [ "$left" -gt 0 ] || misuse "$arg needs a value"
    arg=$arg=$1 left=$((left - 1))
    shift
  esac
  case $arg in
    -h | --help) printf '%s\n' "$usage"; exit 0 ;;
    --timeout=*) timeout=${arg#*=} ;;
    --generation=*)
      wanted=${arg#*=}
      { is_count "$wanted" && [ "$wanted" -gt 0 ]; } || misuse "--generation '$wanted' is no positive number" ;;
    --retry=*)
      controller=${arg#*=}
      case $controller in '' | [.-]* | *[![:lower:][:digit:].-]*)
        misuse "--retry '$controller' is no controller name, such as buckets.demo.example.com"
      esac ;;
    *) set -- "$@" "$arg" ;;
  esac
done
[ $# -gt 0 ] || misuse 'name the object to wait for'
is_count "${timeout%[smh]}" || misuse "--timeout '$timeout' is no time, such as 90, 90s or 5m"
case $timeout in *h) unit=3600 ;; *m) unit=60 ;; *) unit=1 ;; esac
deadline=$(($(date +%s) + ${timeout%[smh]} * unit))
command -v kubectl >/dev/null || misuse 'kubectl is not on the PATH'
# In a pod, this flag would make kubectl ignore the service account.
[ -n "${KUBERNETES_SERVICE_HOST:-}" ] || set -- --request-timeout=20s "$@"

# One get gives all that a decision needs, so its parts cannot be of different
# versions. The cause comes last, because it alone is free text.
# shellcheck disable=SC2016 # The variables are the template's.
template='{{$verdict := ""}}{{$cause := "there is no Ready condition"}}{{$ready := false}}{{$paused := ""}}
{{- range .status.conditions}}{{$true := eq .status "True"}}
  {{- $text := printf "%v: %v" (or .reason .type) (or .message "no message")}}
  {{- if and $true (eq .type "Paused" "ReconciliationPaused")}}{{$paused = or .message "paused"}}
  {{- else if $verdict}}
  {{- else if and $true (eq .type "Reconciling" "Stalled")}}{{$verdict = .type}}{{$cause = $text}}
  {{- else if eq .type "Ready"}}{{$ready = $true}}{{$cause = $text}}{{end}}
{{- end}}{{if and $ready (not $verdict)}}{{$verdict = "Ready"}}{{end}}
{{- $retry := "none"}}{{with $all := .metadata.annotations}}{{with index $all "'$controller'/retry"}}
  {{- $retry = "pending"}}{{if eq . (or (index $all "'$controller'/retry-handled") "")}}{{$retry = "handled"}}{{end}}
{{- end}}{{end -}}
{{or .metadata.uid "none"}} {{.kind}}/{{.metadata.name}} {{.metadata.resourceVersion}} {{or .metadata.generation 0}} {{or .status.observedGeneration 0}} {{if .metadata.deletionTimestamp}}Deleting{{else}}{{or $verdict "Reconciling"}}{{end}} {{$retry}}
{{$paused | printf "%q"}}
{{$cause}}'

# look exits if there is an outcome, and otherwise sets cause. It fails if kubectl does.
look() {
  answer=$(kubectl get "$@" --ignore-not-found --allow-missing-template-keys -o go-template="$template") || return
  [ -n "$answer" ] || fail 4 "$object does not exist: it was deleted, or its name or namespace is wrong"
  { read -r uid object version generation observed verdict retry; read -r paused; cause=$(cat); } <<END
$answer
END
  [ "$uid" != none ] || misuse 'name exactly one object'
  [ "$uid" = "${first_uid:=$uid}" ] || fail 4 "$object was deleted and created again"
  [ "$verdict" != Deleting ] || fail 4 "$object is being deleted; its last status is $cause"
  [ "$generation" -ge "${wanted:=$generation}" ] || fail 4 "$object has no generation $wanted: it is at $generation"

  # Ask again if the request was wiped, as by kubectl replace.
  if [ -n "$controller" ] && { [ -z "$started" ] || [ "$retry" = none ]; }; then
    kubectl annotate "$@" --field-manager=flux-client-side-apply --overwrite "$controller/retry=$(date -u +%Y-%m-%dT%H:%M:%SZ)-$version" >/dev/null || return
    retry=pending
  fi
  started=yes

  if [ "$observed" != "$wanted" ]; then
    cause="the controller has not reported on generation $wanted"
  elif [ "$retry" = pending ]; then
    cause="no controller named $controller has answered the retry request"
  elif [ "$verdict" = Ready ]; then
    say "$object is ready at generation $wanted"
    exit 0
  elif [ "$verdict" = Stalled ]; then
    fail 1 "$object is stalled at generation $wanted: $cause"
  fi
  [ "$generation" = "$wanted" ] || fail 4 "$object was edited again: generation $generation replaces $wanted"
  [ "$paused" = '""' ] || cause="$cause; the object is paused: $paused"
}

object='the object' first_uid='' started='' errors=0 shown=''
while :; do
  if ! look "$@"; then
    cause="kubectl failed with the error above"
    # An error from the very start is more likely a wrong flag or a missing right than an outage.
    [ -n "$started" ] || [ $((errors += 1)) -lt 5 ] || fail 4 "giving up on $object: $cause"
  fi
  [ "$(date +%s)" -lt "$deadline" ] || fail 3 "timed out waiting for $object: $cause"
  [ "$cause" = "$shown" ] || say "waiting for $object: $cause" >&2
  shown=$cause
  sleep 1
done
