#!/bin/sh
# Removes what headway has written on all objects of one kind, for a return to a controller
# without it. Stop the controller first. It needs kubectl 1.27 or later, and the rights to
# get, list and patch the objects, to patch their status, and to list and delete ConfigMaps.
set -u

usage='usage: leave.sh [options] CONTROLLER TYPE [kubectl flags]
  -n, --namespace NAME  only this namespace (default: all)
  --condition TYPE      the controller had OwnCondition: remove this one, and leave the verdict
  --progress-only       the controller had ProgressOnly: leave all conditions
  --dry-run             only name what would change
exit: 0 nothing is left, 1 something is, 2 bad arguments'

misuse() { printf 'leave.sh: %s\n%s\n' "$1" "$usage" >&2; exit 2; }
fail() { printf 'leave.sh: %s\n' "$1" >&2; exit 1; }

# Take out the script's own arguments. What is left in "$@" goes to kubectl.
controller='' type='' scope=--all-namespaces role=main own='' dry='' left=$#
while [ "$left" -gt 0 ]; do
  arg=$1 left=$((left - 1))
  shift
  case $arg in -n | --namespace | --condition)
    [ "$left" -gt 0 ] || misuse "$arg needs a value"
    arg=$arg=$1 left=$((left - 1))
    shift
  esac
  case $arg in
    -h | --help) printf '%s\n' "$usage"; exit 0 ;;
    -n= | --namespace=) misuse 'the namespace is empty' ;;
    -n=* | --namespace=*) scope=--namespace=${arg#*=} ;;
    -n*) scope=--namespace=${arg#-n} ;;
    -A | --all-namespaces) scope=--all-namespaces ;;
    --condition=*)
      role=second own=${arg#*=}
      case $own in '' | *[![:alnum:]./_-]*) misuse "--condition '$own' is no type of condition" ;; esac ;;
    --progress-only) role=silent ;;
    --dry-run | --dry-run=client | --dry-run=server) dry=yes ;;
    -*) [ -n "$type" ] || misuse "put $arg after CONTROLLER and TYPE"; set -- "$@" "$arg" ;;
    *) if [ -z "$controller" ]; then controller=$arg; elif [ -z "$type" ]; then type=$arg; else set -- "$@" "$arg"; fi ;;
  esac
done
case $type in '' | */* | *,*) misuse 'name the controller and one type, such as buckets.demo.example.com buckets' ;; esac
case $controller in [.-]* | *[![:lower:][:digit:].-]*)
  misuse "'$controller' is no controller name, such as buckets.demo.example.com"
esac
command -v kubectl >/dev/null || misuse 'kubectl is not on the PATH'

about=$(kubectl explain "$type" "$@") || fail "cannot look up the type $type"
kind=$(printf '%s\n' "$about" | sed -n 's/^KIND: *//p' | head -n 1)
group=$(printf '%s\n' "$about" | sed -n 's/^GROUP: *//p' | head -n 1)
case $role:$group in main:*.*) ;; main:*) role=silent ;; esac # A built-in kind has its own controller.
progress=$(printf %s "$kind" | tr '[:upper:]' '[:lower:]')-progress

# For each object that needs one, a line with the next patch: the status first, since the
# object may go with its finalizer. List items are removed from the back, so no index moves.
# Ready is headway's if it repeats Reconciling or Stalled, or says "Succeeded" and at most that the reconciler is done.
# The old controller may have a finalizer of the same name, which it cannot add again during deletion.
# shellcheck disable=SC2016 # The variables are the template's.
next='{{$ops := ""}}{{$part := "status"}}{{$remove := ",{\"op\":\"remove\",\"path\":\"%s%v\"}%s"}}
{{- $main := eq "'$role'" "main"}}{{$second := eq "'$role'" "second"}}{{$cause := ""}}
{{- with .status}}
  {{- range .conditions}}{{if and (eq .status "True") (eq .type "Reconciling" "Stalled")}}
    {{- $cause = printf "%q %q" (or .reason "") (or .message "")}}
  {{- end}}{{end}}
  {{- range $i, $c := .conditions}}{{$true := eq .status "True"}}{{$reason := or .reason ""}}{{$message := or .message ""}}
    {{- $ready := and (eq .type "Ready") (or (and $true (eq $reason "Succeeded" "") (or (not $message) (eq (printf "%.31s" $message) "the reconciler is done, and has"))) (and (not $true) (eq $cause (printf "%q %q" $reason $message))))}}
    {{- $paused := and (eq .type "'$own'Paused" "'$own'ReconciliationPaused") (or (eq $reason "PausedByAnnotation" "PausedByController") (eq (printf "%.10s" $message) "paused by "))}}
    {{- if or (and $main (or $ready $paused (and $true (eq .type "Reconciling" "Stalled")))) (and $second (or $paused (eq .type "'$own'")))}}
      {{- $ops = printf $remove "/status/conditions/" $i $ops}}
    {{- end}}
  {{- end}}
  {{- if and $main .observedGeneration}}{{$ops = printf $remove "/status/" "observedGeneration" $ops}}{{end}}
  {{- if eq (printf "%.3s" (printf "%T" .progress)) "map"}}{{if index .progress "'$controller'"}}
    {{- if eq (len .progress) 1}}{{$ops = printf $remove "/status/" "progress" $ops}}
    {{- else}}{{$ops = printf $remove "/status/progress/" "'$controller'" $ops}}{{end}}
  {{- end}}{{end}}
{{- end}}
{{- if not $ops}}{{$part = "metadata"}}
  {{- range $key, $_ := .metadata.annotations}}
    {{- if eq $key "'$controller/$progress'" "'$controller'/retry" "'$controller'/retry-handled" "'$controller'/paused"}}
      {{- $ops = printf $remove "/metadata/annotations/'$controller'~1" (slice $key (len "'$controller'/")) $ops}}
    {{- end}}
  {{- end}}
  {{- $ours := not .metadata.deletionTimestamp}}
  {{- range .metadata.managedFields}}{{if eq (or .manager "") "'$controller'"}}{{with index .fieldsV1 "f:metadata"}}
    {{- if index . "f:finalizers"}}{{$ours = true}}{{end}}
  {{- end}}{{end}}{{end}}
  {{- range $i, $name := .metadata.finalizers}}
    {{- if and $ours (eq $name "'$controller'/finalizer")}}{{$ops = printf $remove "/metadata/finalizers/" $i $ops}}{{end}}
  {{- end}}
{{- end}}
{{- if $ops}}{{or .metadata.namespace "-"}} {{.metadata.name}} {{$part}} [{"op":"test","path":"/metadata/resourceVersion","value":"{{.metadata.resourceVersion}}"}{{$ops}}]{{"\n"}}{{end}}'

# shellcheck disable=SC2016 # As above.
records='{{range .items}}{{$meta := .metadata}}{{with $meta.annotations}}{{with index . "'$controller'/progress-of"}}
{{- $of := "'$kind${group:+.$group}'/"}}{{if eq (printf "%.*s" (len $of) .) $of}}{{$meta.namespace}} {{$meta.name}}{{"\n"}}{{end}}
{{- end}}{{end}}{{end}}'

objects() { kubectl get "$type" "$scope" "$@" -o go-template="{{range .items}}$next{{end}}"; }
configmaps() { kubectl get configmaps "$scope" --selector="$controller/progress" "$@" -o go-template="$records"; }

# clean patches one object until nothing is left. Each patch holds only for the version that it
# was made from, so after another writer's change the object is read again.
clean() {
  [ "$namespace" = - ] || set -- --namespace="$namespace" "$@"
  object=$name tries=0
  while [ -n "$patch" ]; do
    [ $((tries += 1)) -le 20 ] || { cat "$errors" >&2; return 1; }
    subresource=${part#metadata}
    if ! line=$(kubectl patch "$type" "$object" "$@" --subresource="$subresource" --type=json --patch="$patch" -o go-template="$next" 2>"$errors"); then
      line=$(kubectl get "$type" "$object" "$@" --ignore-not-found -o go-template="$next") || return
      case $line in *" $patch") # Nothing has changed, so the patch itself is refused.
        grep -q 'observedGeneration: Required' "$errors" || { cat "$errors" >&2; return 1; }
        line="${line%]},{\"op\":\"add\",\"path\":\"/status/observedGeneration\",\"value\":0}]"
      esac
    fi
    read -r _ _ part patch <<END
$line
END
  done
}

errors=$(mktemp) || exit 1
trap 'rm -f "$errors"' EXIT
found=$(objects "$@") || fail "cannot list $type"
printf '%s\n' "$found" | while read -r namespace name part patch; do
  [ -n "$name" ] || continue
  shown="$kind ${namespace#-}/$name"
  if [ -n "$dry" ]; then echo "would clean $shown"; elif clean "$@" </dev/null; then echo "cleaned $shown"; else echo "could not clean $shown" >&2; fi
done
found=$(configmaps "$@") || fail 'cannot list the ConfigMaps that may hold records'
printf '%s\n' "$found" | while read -r namespace name; do
  [ -n "$name" ] || continue
  if [ -n "$dry" ]; then echo "would delete ConfigMap $namespace/$name"; else kubectl delete configmap "$name" --namespace="$namespace" --ignore-not-found "$@" </dev/null; fi
done
[ -z "$dry" ] || exit 0

found=$(objects "$@" && configmaps "$@") || fail 'cannot check the result'
[ -z "$found" ] || fail 'something is left. If there is no error above, the controller is still running or the CRD still has a default for observedGeneration: stop the one, remove the other, and run this again'
echo "nothing of $controller is left on $type"
