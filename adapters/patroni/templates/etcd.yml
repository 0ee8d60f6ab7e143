# Start with: etcd --config-file etcd.yml
# Whoever reaches these two ports commands the cluster: open them to its nodes only.
name: ${node}
data-dir: ${etcd_data}
listen-client-urls: ${etcd_client}
advertise-client-urls: ${etcd_client}
listen-peer-urls: ${etcd_peer}
initial-advertise-peer-urls: ${etcd_peer}
initial-cluster: ${etcd_peers}
initial-cluster-token: ${etcd_token}
initial-cluster-state: new
enable-v2: ${etcd_v2}
# Patroni speaks the v3 API as JSON, which a file leaves off unless it says so.
enable-grpc-gateway: true
# A node that returns from a partition does not unseat etcd's leader.
pre-vote: true
auto-compaction-mode: periodic
auto-compaction-retention: 1h
