package ports

// ReplicaViews reads a device's copy of its pools.
type ReplicaViews interface{}

// ReplicaWriters writes a device's copy of its pools.
type ReplicaWriters interface{}
