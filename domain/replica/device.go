// Package replica is a device's side of its pools: creating, inviting, joining
// and syncing. It trusts a relay for nothing but delivery.
package replica
