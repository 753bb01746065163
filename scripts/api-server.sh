#!/usr/bin/env bash
# Prints the folder that holds kube-apiserver, etcd and kubectl for the end-to-end
# tests: KUBEBUILDER_ASSETS, or else one that it installs in .cache. A few tests also
# need Helm and kube-controller-manager; if that folder lacks them, they go into .cache.
#
# With the argument "oldest", it prints the path of the oldest supported kube-apiserver,
# which it always installs in .cache.
set -euo pipefail

kubernetes=1.34.3
oldest=1.30.3
helm=4.2.0
cache=$(cd "$(dirname "$0")/.." && pwd)/.cache
own=$cache/kubernetes/bin

fail() {
  echo "The end-to-end tests cannot run: $1." >&2
  echo "They need micromamba, or else access to the downloads of Kubernetes and setup-envtest." >&2
  echo "KUBEBUILDER_ASSETS may name a folder with kube-apiserver, etcd, kubectl, helm and kube-controller-manager." >&2
  exit 1
}

has() { [ -x "${assets:-}/$1" ] || [ -x "$own/$1" ]; }

# conda FOLDER VERSION PACKAGE... installs the server of that version, and the packages.
conda() {
  rm -rf "$1"
  micromamba create -y -q -p "$1" --override-channels -c conda-forge "kubernetes-server=$2" "${@:3}" >&2 ||
    fail "micromamba could not install Kubernetes $2"
  touch "$1/$2"
}

# envtest VERSION prints a folder with the newest patch release of that version.
envtest() {
  go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use "${1%.*}.x" --bin-dir "$cache/envtest" -p path ||
    fail "setup-envtest could not download Kubernetes ${1%.*}"
}

if [ "${1:-}" = oldest ]; then
  if command -v micromamba >/dev/null; then
    [ -e "$cache/kubernetes-oldest/$oldest" ] || conda "$cache/kubernetes-oldest" "$oldest"
    folder=$cache/kubernetes-oldest/bin
  else
    folder=$(envtest "$oldest")
  fi
  echo "$folder/kube-apiserver"
  exit
fi

assets=${KUBEBUILDER_ASSETS:-}
if command -v micromamba >/dev/null; then
  if [ ! -e "$own/../$kubernetes" ] && { [ -z "$assets" ] || ! has helm || ! has kube-controller-manager; }; then
    conda "${own%/bin}" "$kubernetes" "kubernetes-client=$kubernetes" etcd "kubernetes-helm=$helm"
  fi
  assets=${assets:-$own}
elif [ -z "$assets" ]; then
  assets=$(envtest "$kubernetes")
fi
for program in kube-apiserver etcd kubectl; do
  [ -x "$assets/$program" ] || fail "$assets has no $program"
done

if ! has kube-controller-manager; then
  curl -fsSL --create-dirs -o "$own/download" \
    "https://dl.k8s.io/release/v$kubernetes/bin/$(go env GOOS)/$(go env GOARCH)/kube-controller-manager" ||
    fail "kube-controller-manager could not be downloaded (Kubernetes publishes it for Linux only)"
  chmod +x "$own/download" && mv "$own/download" "$own/kube-controller-manager"
fi
has helm || GOBIN=$own go install "helm.sh/helm/v4/cmd/helm@v$helm" || fail "Helm could not be built"
cd "$assets" && pwd
