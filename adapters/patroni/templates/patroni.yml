# Start with: patroni patroni.yml
# Nothing but Patroni may start this PostgreSQL.
scope: ${cluster}
name: ${node}

restapi:
  listen: ${api}
  connect_address: ${api}
  # Guards switchovers and changes. Reading needs no password.
  authentication:
    username: patroni
    password: ${api_password}

# Before Patroni 3.0.3, an etcd3 section loses acknowledged commits.
${etcd_api}:
  hosts: [${etcd_hosts}]

bootstrap:
  # Read once, at the cluster's birth. Later, use patronictl edit-config.
  dcs:
    # Keep loop_wait + 2 * retry_timeout <= ttl.
    ttl: 20
    loop_wait: 1
    retry_timeout: 5
    # Replace a crashed primary at once, rather than wait for its recovery.
    primary_start_timeout: 0
    maximum_lag_on_failover: 1048576
    # Every commit is on two nodes, or waits.
    synchronous_mode: true
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      use_slots: true
      parameters:
        max_connections: 200
        wal_log_hints: "on"
        # After a failover, commits wait until a standby has found the new primary.
        wal_retrieve_retry_interval: 200ms
        # A standby that stays away cannot fill the primary's disk.
        max_slot_wal_keep_size: 16GB
  initdb:
    - encoding: UTF8
    - locale: C
    - data-checksums
  post_bootstrap: ${create_database}

postgresql:
  listen: ${postgres}
  connect_address: ${postgres}
  bin_dir: ${bin_dir}
  data_dir: ${postgres_data}
  pgpass: ${pgpass}
  authentication:
    superuser:
      username: postgres
      password: ${superuser_password}
    replication:
      username: replicator
      password: ${replication_password}
  parameters:
    unix_socket_directories: ""
  basebackup:
    checkpoint: fast
  pg_hba:
    - host all,replication postgres,replicator samehost scram-sha-256
${node_rules}
    - host all tarn all scram-sha-256
