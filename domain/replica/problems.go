package replica

import (
	"github.com/tarnmem/tarn/domain/wire"
	"github.com/tarnmem/tarn/ports"
)

const startOver = "put device.key back from a backup; without one, move the memories to a new TARN_HOME with `tarn export --all-projects` and `tarn import`, and ask for a new invitation"

// What is wrong with a device's key.
var (
	ErrKeyLost     = ports.NewError(ports.Denied, "key_lost", "this database is in pools, but the device's key is gone", startOver)
	ErrKeyMismatch = ports.NewError(ports.Denied, "key_mismatch", "this database belongs to another device", "give each device a database of its own, or "+startOver)
)

// Why a command cannot use a pool.
var (
	ErrPoolUnknown   = ports.NewError(ports.NotFound, "pool_unknown", "this device is in no such pool", "run `tarn pool list`")
	ErrPoolAmbiguous = ports.NewError(ports.Invalid, "pool_ambiguous", "several pools have that name", "")
	ErrPoolPending   = ports.NewError(ports.Conflict, "pool_pending", "this device is not in the pool yet", "run `tarn sync`")
	ErrGrantNeeded   = ports.NewError(ports.Denied, "grant_required", "creating a pool takes a grant", "ask the relay's operator to run `tarn grant issue`, and give its code with --grant or TARN_GRANT")
)

// Why a change to a pool's members is not made.
var (
	ErrDeviceUnknown   = ports.NewError(ports.NotFound, "device_unknown", "", "run `tarn pool members POOL`")
	ErrDeviceAmbiguous = ports.NewError(ports.Invalid, "device_ambiguous", "", "")
	ErrLastOwner       = ports.NewError(ports.Conflict, "last_owner", "this device is the pool's only owner", "make another an owner with `tarn pool role POOL DEVICE owner`; `tarn pool leave POOL --local` only drops the pool from this device")
	ErrNoRecovery      = ports.NewError(ports.NotFound, "recovery_absent", "this device does not hold the pool's recovery key: it was exported, or made elsewhere", "an owner can add --new to replace it; earlier files then stop working")
	ErrRecoveryVoid    = ports.NewError(ports.Denied, "recovery_void", "the relay does not know this recovery key: it was replaced, or the pool is not there", "use the newest recovery file, and --relay if the pool has moved")
)

var errRemoved = wire.ErrRemoved.WithHint("its memories stay; `tarn pool leave POOL` drops the pool from this device")

const tellOperator = "nothing on this device is lost; tell the relay's operator"

// Why a sync fails.
var (
	ErrRolledBack   = ports.NewError(ports.Conflict, "relay_rolled_back", "the relay was rolled back or replaced", "run `tarn sync`, which refills it; if this repeats, tell the relay's operator")
	ErrFork         = ports.NewError(ports.Conflict, "membership_fork", "the relay's list of members contradicts the one that this device has seen", "nothing on this device is lost, and it sends nothing more. Ask an owner which is right: `tarn repair` takes the relay's, and an owner's `tarn pool relocate --replace` gives the relay its own")
	errPoolMissing  = ErrRolledBack.Withf("the relay was rolled back or replaced: it does not have the pool, or this device's place in it").WithHint("nothing on this device is lost; a member brings the pool back with `tarn pool relocate POOL URL --grant CODE`")
	ErrChainInvalid = ports.NewError(ports.Denied, "membership_invalid", "the relay sent a list of members that does not verify", "upgrade tarn; if that does not help, tell the relay's operator")
	ErrLogDamaged   = ports.NewError(ports.Conflict, "log_damaged", "the relay's records do not add up to its digest of them", tellOperator)
	ErrWithheld     = ports.NewError(ports.Conflict, "records_withheld", "the relay does not return records that it accepted", "they stay in the outbox; run `tarn sync` again, and tell the relay's operator if this repeats")
	ErrClaimInvalid = ports.NewError(ports.Denied, "claim_invalid", "an invitation was withdrawn, because the claim on it cannot be accepted", "run `tarn pool invite POOL` again")
	ErrUnsettled    = ports.NewError(ports.Busy, "membership_changing", "the pool's members or key keep changing", "try again")
)

// What a sync goes on past, and `status` shows.
var (
	ErrQuarantined = ports.NewError(ports.Invalid, "records_quarantined", "", "they are kept, and never recalled. After a fork, `tarn repair` clears them; otherwise tell the pool's owners and the relay's operator")
	ErrPostponed   = ports.NewError(ports.Invalid, "records_postponed", "", "upgrade tarn, then run `tarn sync`")
	ErrGap         = ports.NewError(ports.Conflict, "history_gap", "", "the relay has lost or withheld records; tell its operator")
)
