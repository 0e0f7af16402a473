package bolt

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
)

// The file has two buckets. Every value in them is sealed.
const (
	headBucket    = "head"
	recordsBucket = "records"
)

type head struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Epoch   int64  `json:"epoch"`
}

// A database is an open file. The sequence number of its records bucket is the sum of the
// records' checksums, which gives away a record that is lost or out of date.
type database struct {
	*bbolt.DB
	head head
}

// options leave the list of free pages out of the file: that is less to write, and less to be damaged.
var options = bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, NoStatistics: true}

// openDatabase makes the file if there is none. It gives bbolt only a file that is sound.
func openDatabase(path string) (*database, []store.Record, error) {
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = create(path); err == nil {
			file, err = os.ReadFile(path)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	head, records, err := parse(file)
	if err != nil {
		return nil, nil, err
	}
	db, err := bbolt.Open(path, 0o600, &options)
	return &database{db, head}, records, err
}

// create puts a whole file at path or none, so that a short one is always damage.
func create(path string) error {
	draft := path + ".new"
	_ = os.Remove(draft)
	defer os.Remove(draft)
	db, err := bbolt.Open(draft, 0o600, &options)
	if err != nil {
		return err
	}
	db.NoSync, db.NoGrowSync = true, true
	empty := database{db, head{Format: store.Format, Cluster: rand.Text()}}
	if err := errors.Join(empty.commit(nil), db.Sync(), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// commit writes the head and the records in one transaction.
func (db *database) commit(records []store.Record) error {
	return db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(headBucket))
		if err != nil {
			return err
		}
		if err := bucket.Put([]byte(seal.HeadKey), seal.WrapHead(db.head)); err != nil {
			return err
		}
		if bucket, err = tx.CreateBucketIfNotExists([]byte(recordsBucket)); err != nil {
			return err
		}
		sum := bucket.Sequence()
		for _, r := range inKeyOrder(records) {
			key := []byte(r.Key)
			sum -= uint64(seal.Sum(bucket.Get(key)))
			if r.Value == nil {
				err = bucket.Delete(key)
			} else {
				sealed := seal.Wrap(r.Key, r.Value)
				sum += uint64(seal.Sum(sealed))
				err = bucket.Put(key, sealed)
			}
			if err != nil {
				return err
			}
		}
		return bucket.SetSequence(sum)
	})
}

// inKeyOrder sorts a copy of a batch, keeping each key's own order. bbolt takes quadratic time over an unsorted one.
func inKeyOrder(records []store.Record) []store.Record {
	return slices.SortedStableFunc(slices.Values(records), func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) })
}

// parse checks the bytes of a file, and returns what they hold.
func parse(file []byte) (h head, records []store.Record, err error) {
	tree, err := readTree(file)
	if err != nil {
		return h, nil, err
	}
	heads, _, err := tree.bucket(headBucket)
	if err != nil {
		return h, nil, err
	} else if len(heads) == 0 {
		return h, nil, seal.Damage("it has no head")
	}
	if err := seal.UnwrapHead(heads[0].value, &h); err != nil {
		return h, nil, err
	} else if len(heads) != 1 || string(heads[0].key) != seal.HeadKey || len(tree.buckets) != 2 {
		return h, nil, seal.Damage("it has entries that are not Ferro's")
	}
	entries, sum, err := tree.bucket(recordsBucket)
	if err != nil {
		return h, nil, err
	}
	records = make([]store.Record, len(entries))
	for i, e := range entries {
		key := string(e.key)
		value, err := seal.Unwrap(key, e.value)
		if err != nil {
			return h, nil, err
		}
		sum -= uint64(seal.Sum(e.value))
		records[i] = store.Record{Key: key, Value: bytes.Clone(value)}
	}
	if sum != 0 {
		return h, nil, seal.Damage("records are missing or out of date")
	}
	return h, records, nil
}
