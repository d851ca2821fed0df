#!/bin/sh
# Joins the given nodes (host:port) into a cluster with two replicas for each primary, unless they are one already.
set -eu
redis-cli -u "redis://$1" cluster info | grep -q '^cluster_slots_assigned:16384' && exit 0
exec redis-cli --cluster create "$@" --cluster-replicas 2 --cluster-yes
