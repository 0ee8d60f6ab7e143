package memory

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnmem/tarn/ports"
)

// The types of operation. docs/operations-format.md specifies them.
const (
	Create    ports.Effect = "create"
	Supersede ports.Effect = "supersede"
	Resolve   ports.Effect = "resolve"
	Reopen    ports.Effect = "reopen"
	Forget    ports.Effect = "forget"
	// ownerForget is how a mark records a forget that an owner signed.
	ownerForget ports.Effect = "owner-forget"
	// handOver never leaves the device. It marks a private copy that was
	// shared, whose memory is from then on the pool's to change.
	handOver ports.Effect = "hand-over"
)

const (
	formatVersion = 1
	// maxNamed bounds each list of IDs in one operation.
	maxNamed = 256
)

// An Operation is the plaintext of one record.
type Operation struct {
	Effect ports.Effect
	// Salt keeps the operation's ID from confirming a guess at its text.
	Salt [16]byte
	// A create fills both; the others, only the time. The author is not
	// encoded: it is whoever signed the record.
	ports.Content
	ports.Details
	Targets   ports.OperationIDs
	Successor ports.OperationID
	Cancels   ports.OperationIDs
}

// A field's tag is its index.
const (
	tagEffect = iota + 1
	tagSalt
	tagTime
	tagProject
	tagText
	tagRef
	tagKind
	tagBy
	tagConversation
	tagSource
	tagFiles
	tagTargets
	tagSuccessor
	tagCancels
	tagCount
)

// ErrLaterOperation is returned for an operation that this version cannot
// apply, and that a later one may.
var ErrLaterOperation = errors.New("the operation is of a later version or type")

// NameOf returns the ID of an encoded operation. With the author in the hash,
// nobody can pass off another's operation as their own.
func NameOf(author ports.PublicKey, encoded []byte) ports.OperationID {
	sum := ports.HashOf("tarn/v1/operation", author[:], encoded)
	return ports.OperationID(sum[:])
}

// Encode returns the version, then each field that is not empty as its tag,
// its length and its bytes.
func (o *Operation) Encode() []byte {
	fields := [tagCount]string{
		tagEffect: string(o.Effect), tagSalt: string(o.Salt[:]),
		tagTime:    string(binary.BigEndian.AppendUint64(nil, uint64(o.Time.UnixMilli()))),
		tagProject: string(o.Project), tagText: o.Text, tagRef: o.Ref, tagKind: string(o.Kind),
		tagBy: o.By, tagConversation: o.Conversation, tagSource: o.Source, tagFiles: string(o.Files),
		tagTargets: string(o.Targets), tagCancels: string(o.Cancels),
	}
	if o.Successor != (ports.OperationID{}) {
		fields[tagSuccessor] = string(o.Successor[:])
	}
	encoded := append(make([]byte, 0, len(o.Text)+256), formatVersion)
	for tag, value := range fields {
		if value != "" {
			encoded = binary.AppendUvarint(binary.AppendUvarint(encoded, uint64(tag)), uint64(len(value)))
			encoded = append(encoded, value...)
		}
	}
	return encoded
}

// Decode reads an operation, and skips the fields that it does not know.
func Decode(encoded []byte) (Operation, error) {
	if len(encoded) == 0 || encoded[0] == 0 {
		return Operation{}, errors.New("the operation has no version")
	}
	if encoded[0] > formatVersion {
		return Operation{}, ErrLaterOperation
	}
	fields, err := splitFields(encoded[1:])
	if err != nil {
		return Operation{}, err
	}
	o := Operation{Effect: ports.Effect(fields[tagEffect])}
	if o.Effect == "" || len(fields[tagSalt]) != len(o.Salt) || len(fields[tagTime]) != 8 {
		return Operation{}, errors.New("the operation lacks its type, salt or time")
	}
	copy(o.Salt[:], fields[tagSalt])
	o.Time = time.UnixMilli(int64(binary.BigEndian.Uint64(fields[tagTime]))).UTC()
	switch o.Effect {
	case Create:
		err = o.decodeCreate(&fields)
	case Supersede, Resolve, Reopen, Forget:
		err = o.decodeMark(&fields)
	default:
		err = ErrLaterOperation
	}
	return o, err
}

func splitFields(rest []byte) (fields [tagCount][]byte, err error) {
	for previous := uint64(0); len(rest) > 0; {
		tag, tagSize := binary.Uvarint(rest)
		if tagSize <= 0 || tag <= previous {
			return fields, errors.New("the operation's tags do not ascend")
		}
		length, lengthSize := binary.Uvarint(rest[tagSize:])
		if lengthSize <= 0 || length > uint64(len(rest)-tagSize-lengthSize) {
			return fields, fmt.Errorf("the operation's field %d is cut short", tag)
		}
		rest = rest[tagSize+lengthSize:]
		if tag < tagCount {
			fields[tag] = rest[:length]
		}
		rest, previous = rest[length:], tag
	}
	return fields, nil
}

func (o *Operation) decodeCreate(fields *[tagCount][]byte) error {
	o.Content = ports.Content{Project: ports.Project(fields[tagProject]), Ref: string(fields[tagRef]), Text: string(fields[tagText])}
	o.By, o.Conversation, o.Source = string(fields[tagBy]), string(fields[tagConversation]), string(fields[tagSource])
	o.Files = portable(ports.Paths(fields[tagFiles]))
	if o.Kind = ports.MemoryKind(fields[tagKind]); !slices.Contains(kinds, o.Kind) {
		o.Kind = ports.Fact
	}
	return check(o.Content, o.Details)
}

func (o *Operation) decodeMark(fields *[tagCount][]byte) error {
	const size = len(ports.OperationID{})
	holds := func(tag, least, most int) bool {
		return len(fields[tag])%size == 0 && least*size <= len(fields[tag]) && len(fields[tag]) <= most*size
	}
	if !holds(tagTargets, 1, maxNamed) || !holds(tagSuccessor, 0, 1) || !holds(tagCancels, 0, maxNamed) {
		return errors.New("one of the operation's lists of IDs has a wrong length")
	}
	o.Targets = ports.OperationIDs(fields[tagTargets])
	if o.Effect == Supersede {
		copy(o.Successor[:], fields[tagSuccessor])
	}
	if o.Effect == Reopen {
		o.Cancels = ports.OperationIDs(fields[tagCancels])
	}
	return checkTime(o.Time)
}
