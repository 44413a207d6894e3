#!/usr/bin/env bash
# Makes an authority, the admin's password, and a folder with a certificate for each node.
# Usage: make-secrets.sh FOLDER [HOST...]
#
# The hosts are the names or addresses of node 1, 2 and so on; by default, localhost three times.
# Run it again to renew the certificates or to add a host: the authority and the password stay.
set -euo pipefail
umask 077

folder=${1:?Usage: make-secrets.sh FOLDER [HOST...]}
hosts=("${@:2}")
((${#hosts[@]})) || hosts=(localhost localhost localhost)
new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)

quietly() {
  local said
  said=$("$@" 2>&1) || { echo "$said" >&2 && return 1; }
}

alt_names() {
  case $1 in
    localhost) echo DNS:localhost,IP:127.0.0.1,IP:::1 ;;
    *:*) echo "IP:$1" ;;
    *[!0-9.]*) echo "DNS:$1" ;;
    *) echo "IP:$1" ;;
  esac
}

mkdir -p "$folder"
cd "$folder"
[[ -e admin.password ]] || openssl rand -hex 16 >admin.password
[[ -e ca.key ]] || quietly openssl req -x509 "${new_key[@]}" -keyout ca.key -out ca.pem -days 3650 \
  -subj '/CN=Carril cluster authority' -addext keyUsage=critical,keyCertSign

for index in "${!hosts[@]}"; do
  node=node-$((index + 1))
  mkdir -p "$node"
  quietly openssl req -x509 "${new_key[@]}" -keyout new.key -out new.crt -days 365 \
    -CA ca.pem -CAkey ca.key -subj "/OU=nodes/CN=$node" \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext "subjectAltName=$(alt_names "${hosts[index]}")"
  # A running node must never see half of its file.
  cat new.crt >>new.key
  mv new.key "$node/node.pem"
  rm new.crt
  cp ca.pem admin.password "$node"
done
echo "Clients need $folder/ca.pem. The password of admin is in $folder/admin.password."
