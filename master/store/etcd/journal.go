package etcd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
)

const (
	partSize  = 512 << 10 // a third of what etcd allows in a request
	pageParts = 256       // read in one request

	partCost  = 1 << 10  // what a part is taken to cost beyond its bytes
	slack     = 1 << 20  // how far the journal may outgrow twice the state before a sweep begins
	sweepStep = 64 << 10 // the least that a Save copies during a sweep
)

// The head says that the journal is the parts from First up to Next, joined.
type head struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	First   uint64 `json:"first"`
	Next    uint64 `json:"next"`
}

// A journal stores batches end to end, cut into parts, so that etcd's limits on a request do not bind them.
// A batch counts once the head has moved past its last part.
//
// A sweep keeps the journal short. Each Save copies some of the state forward, and when all has
// been copied, the parts from before the sweep are deleted.
type journal struct {
	prefix  string
	fence   fence
	head    head
	version int64 // of the head's key
	state   state
	cost    int // of all the parts
	sweep   *sweep
}

type sweep struct {
	first uint64   // the part that it began at
	cost  int      // of the parts before that
	keys  []string // yet to be copied
}

func partKey(n uint64) string { return fmt.Sprintf("journal/%016x", n) }

// openJournal reads the journal under prefix, or starts one if there is none.
func openJournal(prefix string, fence fence) (*journal, error) {
	j := &journal{prefix: prefix, fence: fence, state: state{values: map[string][]byte{}}}
	reply, err := fence.get(prefix + seal.HeadKey)
	if err != nil {
		return nil, err
	}
	sealed := result(reply, 0)
	if sealed == nil {
		return j, j.create()
	}
	j.version = sealed.Version
	if err := seal.UnwrapHead(sealed.Value, &j.head); err != nil {
		return nil, err
	}
	return j, j.load()
}

func (j *journal) create() error {
	reply, err := j.fence.get(j.prefix+"journal/", clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
	if err != nil {
		return err
	} else if result(reply, 0) != nil {
		return seal.Damage("it has no head")
	}
	return j.write(head{Format: store.Format, Cluster: rand.Text()})
}

func (j *journal) load() error {
	var parts [][]byte
	for n := j.head.First; n < j.head.Next; {
		end := min(n+pageParts, j.head.Next)
		reply, err := j.fence.get(j.prefix+partKey(n), clientv3.WithRange(j.prefix+partKey(end)))
		if err != nil {
			return err
		}
		for _, found := range reply.Responses[0].GetResponseRange().GetKvs() {
			if string(found.Key) != j.prefix+partKey(n) {
				break
			}
			part, err := seal.Unwrap(partKey(n), found.Value)
			if err != nil {
				return err
			}
			parts = append(parts, part)
			j.cost += len(part) + partCost
			n++
		}
		if n != end {
			return seal.Damage("%q is missing", partKey(n))
		}
	}
	return j.state.replay(slices.Concat(parts...))
}

// save appends a batch, which is not empty. After an error the journal is of no more use.
func (j *journal) save(records []store.Record) error {
	var batch []byte
	for _, r := range records {
		batch = appendRecord(batch, r.Key, r.Value)
		j.state.apply(r.Key, r.Value)
	}
	next := j.head
	var ops []clientv3.Op
	if j.sweep == nil && j.cost > 2*j.state.size+slack {
		j.sweep = &sweep{first: j.head.Next, cost: j.cost, keys: slices.Collect(maps.Keys(j.state.values))}
	}
	if j.sweep != nil {
		if batch = j.sweep.copyForward(batch, &j.state); len(j.sweep.keys) == 0 {
			ops = append(ops, clientv3.OpDelete(j.prefix+partKey(next.First), clientv3.WithRange(j.prefix+partKey(j.sweep.first))))
			next.First, j.cost, j.sweep = j.sweep.first, j.cost-j.sweep.cost, nil
		}
	}
	for {
		part := batch[:min(len(batch), partSize)]
		put := clientv3.OpPut(j.prefix+partKey(next.Next), string(seal.Wrap(partKey(next.Next), part)))
		batch = batch[len(part):]
		j.cost += len(part) + partCost
		next.Next++
		if len(batch) == 0 {
			return j.write(next, append(ops, put)...)
		}
		if err := j.write(j.head, put); err != nil {
			return err
		}
	}
}

// copyForward appends some of the state to a batch: at least as much again, so that the sweep outruns new writes.
func (s *sweep) copyForward(batch []byte, from *state) []byte {
	for goal := len(batch) + max(len(batch), sweepStep); len(s.keys) > 0 && len(batch) < goal; s.keys = s.keys[1:] {
		if value, ok := from.values[s.keys[0]]; ok {
			batch = appendRecord(batch, s.keys[0], value)
		}
	}
	return batch
}

// write sets the head and applies ops, exactly once: the head's version stops a request that is repeated or late.
func (j *journal) write(h head, ops ...clientv3.Op) error {
	key := j.prefix + seal.HeadKey
	sealed := string(seal.WrapHead(h))
	unchanged := clientv3.Compare(clientv3.Version(key), "=", j.version)
	reply, err := j.fence.txn([]clientv3.Cmp{unchanged}, append(ops, clientv3.OpPut(key, sealed)), clientv3.OpGet(key))
	if err != nil {
		return err
	}
	if !reply.Succeeded {
		if found := result(reply, 0); found.GetVersion() != j.version+1 || string(found.Value) != sealed {
			return errors.New("something other than a master has changed its head: give Ferro a prefix of its own")
		}
	}
	j.head = h
	j.version++
	return nil
}
