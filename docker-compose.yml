# docker compose up                    a relay and one durable Redis, on port 8080
# docker compose up relay-sentinel     profile "sentinel": a primary, two replicas and three sentinels, on port 8090
# docker compose up relay-cluster      profile "cluster": three primaries with two replicas each, on port 8100
# No Redis is published. docs/deployment.md has the rest.

x-script: &script ./deploy/redis-node.sh:/redis-node.sh:ro

x-relay: &relay
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  ulimits: { nofile: 131072 }

x-redis: &redis
  image: redis:7.2-bookworm
  user: redis
  entrypoint: [sh, /redis-node.sh]
  environment: { REDIS_MAXMEMORY: "${REDIS_MAXMEMORY:-1gb}" }
  restart: unless-stopped
  cap_drop: [ALL]
  healthcheck: &ping
    test: redis-cli ping | grep -q PONG
    interval: 5s
    start_period: 60s

x-replicated: &replicated
  <<: *redis
  profiles: [sentinel]

x-sentinel: &sentinel
  <<: *replicated
  healthcheck:
    <<: *ping
    test: redis-cli -p 26379 sentinel ckquorum relay | grep -q ^OK

x-clustered: &clustered
  <<: *redis
  profiles: [cluster]

x-healthy: &healthy { condition: service_healthy }

services:
  relay:
    <<: *relay
    environment:
      RELAY_REDIS_URL: redis://redis:6379
      RELAY_PUBLIC_URL: ${RELAY_PUBLIC_URL:-http://127.0.0.1:8080}
      RELAY_ADMIN_HOST: 0.0.0.0
    ports: ["${PUBLISH_ON:-127.0.0.1}:8080:8080", "127.0.0.1:8081:8081"]
    networks: [default, store]
    depends_on:
      redis: *healthy
  redis:
    <<: *redis
    command: primary
    volumes: [*script, "redis:/data"]
    networks: [store]

  # Sentinel and Cluster remember their nodes by address, so the addresses are fixed.
  relay-sentinel:
    <<: *relay
    profiles: [sentinel]
    environment:
      RELAY_REDIS_URL: redis+sentinel://sentinel-1,sentinel-2,sentinel-3/relay
      RELAY_PUBLIC_URL: ${RELAY_PUBLIC_URL:-http://127.0.0.1:8090}
      RELAY_ADMIN_HOST: 0.0.0.0
    ports: ["${PUBLISH_ON:-127.0.0.1}:8090:8080", "127.0.0.1:8091:8081"]
    networks: [default, sentinel]
    depends_on:
      redis-1: *healthy
      redis-2: *healthy
      redis-3: *healthy
      sentinel-1: *healthy
      sentinel-2: *healthy
      sentinel-3: *healthy
  redis-1:
    <<: *replicated
    command: primary
    volumes: [*script, "redis-1:/data"]
    networks: { sentinel: { ipv4_address: 172.30.81.11 } }
  redis-2:
    <<: *replicated
    command: replica 172.30.81.11
    volumes: [*script, "redis-2:/data"]
    networks: { sentinel: { ipv4_address: 172.30.81.12 } }
  redis-3:
    <<: *replicated
    command: replica 172.30.81.11
    volumes: [*script, "redis-3:/data"]
    networks: { sentinel: { ipv4_address: 172.30.81.13 } }
  sentinel-1:
    <<: *sentinel
    command: sentinel 172.30.81.11
    volumes: [*script, "sentinel-1:/data"]
    networks: { sentinel: { ipv4_address: 172.30.81.21 } }
  sentinel-2:
    <<: *sentinel
    command: sentinel 172.30.81.11
    volumes: [*script, "sentinel-2:/data"]
    networks: { sentinel: { ipv4_address: 172.30.81.22 } }
  sentinel-3:
    <<: *sentinel
    command: sentinel 172.30.81.11
    volumes: [*script, "sentinel-3:/data"]
    networks: { sentinel: { ipv4_address: 172.30.81.23 } }

  relay-cluster:
    <<: *relay
    profiles: [cluster]
    environment:
      RELAY_REDIS_URL: redis+cluster://cluster-1,cluster-2,cluster-3
      RELAY_PUBLIC_URL: ${RELAY_PUBLIC_URL:-http://127.0.0.1:8100}
      RELAY_ADMIN_HOST: 0.0.0.0
    ports: ["${PUBLISH_ON:-127.0.0.1}:8100:8080", "127.0.0.1:8101:8081"]
    networks: [default, cluster]
    depends_on:
      cluster-create: { condition: service_completed_successfully }
  cluster-create:
    image: redis:7.2-bookworm
    profiles: [cluster]
    user: redis
    entrypoint: [sh, /create-cluster.sh]
    command: >-
      172.30.82.11:6379 172.30.82.12:6379 172.30.82.13:6379
      172.30.82.14:6379 172.30.82.15:6379 172.30.82.16:6379
      172.30.82.17:6379 172.30.82.18:6379 172.30.82.19:6379
    volumes: [./deploy/create-cluster.sh:/create-cluster.sh:ro]
    networks: [cluster]
    depends_on:
      cluster-1: *healthy
      cluster-2: *healthy
      cluster-3: *healthy
      cluster-4: *healthy
      cluster-5: *healthy
      cluster-6: *healthy
      cluster-7: *healthy
      cluster-8: *healthy
      cluster-9: *healthy
  cluster-1:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-1:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.11 } }
  cluster-2:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-2:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.12 } }
  cluster-3:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-3:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.13 } }
  cluster-4:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-4:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.14 } }
  cluster-5:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-5:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.15 } }
  cluster-6:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-6:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.16 } }
  cluster-7:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-7:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.17 } }
  cluster-8:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-8:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.18 } }
  cluster-9:
    <<: *clustered
    command: cluster
    volumes: [*script, "cluster-9:/data"]
    networks: { cluster: { ipv4_address: 172.30.82.19 } }

networks:
  store: { internal: true }
  sentinel:
    internal: true
    ipam: { config: [{ subnet: 172.30.81.0/24, ip_range: 172.30.81.128/25 }] }
  cluster:
    internal: true
    ipam: { config: [{ subnet: 172.30.82.0/24, ip_range: 172.30.82.128/25 }] }

volumes:
  redis:
  redis-1:
  redis-2:
  redis-3:
  sentinel-1:
  sentinel-2:
  sentinel-3:
  cluster-1:
  cluster-2:
  cluster-3:
  cluster-4:
  cluster-5:
  cluster-6:
  cluster-7:
  cluster-8:
  cluster-9:
