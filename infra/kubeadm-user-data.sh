#!/bin/bash
# Makes an instance a control plane node with stacked etcd, for Mode=self-joining. See docs/distributions.md.
# The image needs kubeadm, the kubelet, a container runtime, curl and the AWS CLI.
set -euo pipefail

# Set these two here.
: "${ENDPOINT:?the HOST:PORT of the load balancer before the API servers}"
: "${BUCKET:?the bucket that holds kubeadm/pki.tar}"

pki=/etc/kubernetes/pki
version=$(kubeadm version --output short)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# kubeadm takes up a half-done init or join, if it is spared the checks that the node is new.
# `kubeadm reset` is no way to try again: it removes the node's member, whatever that does to the quorum.
retry() { # init|join FLAG...
  local attempt skip=()
  for attempt in 1 2 3 4 5; do
    if kubeadm "$@" "${skip[@]}"; then
      return
    fi
    echo "kubeadm $1 failed on attempt $attempt" >&2
    if [ -e /etc/kubernetes/kubelet.conf ] && [ "$1" = join ]; then
      skip=("--skip-phases=preflight,kubelet-start") # the Node may be there already
    elif [ -e /etc/kubernetes/manifests/kube-apiserver.yaml ]; then
      skip=(--skip-phases=preflight)
    fi
    sleep 5
  done
  return 1
}

cluster_answers() {
  curl --silent --max-time 5 --cacert "$pki/ca.crt" --output /dev/null "https://$ENDPOINT/livez"
}

# S3 lets only one instance ever write this. An instance that is in any doubt joins.
claim_founding() {
  hostname >"$work/founder"
  aws s3api put-object --bucket "$BUCKET" --key kubeadm/founder --body "$work/founder" --if-none-match '*' >/dev/null
}

mkdir -p "$pki"
AWS_MAX_ATTEMPTS=10 aws s3api get-object --bucket "$BUCKET" --key kubeadm/pki.tar "$work/pki.tar" >/dev/null
tar --extract --no-same-owner --file "$work/pki.tar" --directory "$pki"

cluster=(--control-plane-endpoint "$ENDPOINT" --kubernetes-version "$version")
if ! cluster_answers && claim_founding; then
  retry init "${cluster[@]}" --skip-token-print
else
  # The node has the CA's key, so it needs no token, which would expire.
  kubeadm init phase kubeconfig super-admin "${cluster[@]}" --kubeconfig-dir "$work"
  retry join --control-plane --discovery-file "$work/super-admin.conf"
fi
