// Package store says how a master keeps its state, and when it may lead.
// The packages bolt and etcd hold the stores that last.
package store

import "context"

// Format is the version of all that is stored. A store refuses a newer one.
const Format = 1

// A Record is a key, of 1 byte to 32 KiB, and its value.
// A nil Value deletes the key; an empty one that is not nil is a value.
type Record struct {
	Key   string
	Value []byte
}

// A Store holds a cluster's records, and lets one master at a time change them.
type Store interface {
	// Lead waits until this master may lead, or ctx ends. Any error but ctx's is fatal: a newer format, or damage.
	// It waits for a store that is out of reach. It may be called again after a term has ended.
	// The term outlives ctx.
	Lead(ctx context.Context) (Term, error)
	// Close ends the term, if there is one, and releases the store.
	Close() error
}

// A Shared store serves several masters.
type Shared interface {
	Store
	// Leader returns the address of the master that leads, or "".
	Leader(ctx context.Context) string
}

// A Term is one master's time in the lead.
type Term interface {
	// Cluster is a random id that was made with the store, and never changes.
	Cluster() string
	// Epoch is higher than that of every earlier term of this cluster.
	Epoch() int64
	// Records returns all that was stored when the term began, sorted by key. Only the first call need do so.
	Records() []Record
	// Save applies all of the records or none, in order, and durably. A key may repeat.
	// It allows one caller at a time. After an error the outcome may be unknown, and the term may have ended.
	Save(records []Record) error
	// Leading is false as soon as another master could be leading. It does no I/O and goes by this
	// process's own clock, so a leader that was paused knows as it wakes.
	Leading() bool
	// Done is closed when the term has ended.
	Done() <-chan struct{}
	// Room returns nil if there is room for new work, and otherwise the cause and the cure. It is cheap.
	Room() error
	// End gives up the lead. It may be called more than once.
	End()
}
