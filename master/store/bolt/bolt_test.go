package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
	"go.uber.org/goleak"

	"github.com/ferro-launch/ferro/internal/harness"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/internal/seal"
	"github.com/ferro-launch/ferro/master/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/signal.loop")) }

func open(t testing.TB, dir string) store.Store { return harness.Must(Open(dir))(t) }

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		dir := t.TempDir()
		return func() store.Store { return open(t, dir) }
	})
}

// sample returns a file with branches, a value that runs over pages, and free pages.
func sample(t testing.TB) (file []byte, records []store.Record) {
	dir := t.TempDir()
	records = append(storetest.Many(30, 200), storetest.Put("wide", string(make([]byte, 5000))))
	term := storetest.Lead(t, open(t, dir))
	storetest.Save(t, term, records[1:]...)
	storetest.Save(t, term, records[0])
	term.End()
	return harness.Must(os.ReadFile(dir + "/state.db"))(t), records
}

// edit changes the file in dir behind the store's back.
func edit(t *testing.T, dir string, change func(*bbolt.Tx) error) []byte {
	db := harness.Must(bbolt.Open(dir+"/state.db", 0o600, &options))(t)
	harness.Must(0, errors.Join(db.Update(change), db.Close()))(t)
	return harness.Must(os.ReadFile(dir + "/state.db"))(t)
}

func setHead(h head) func(*bbolt.Tx) error {
	return func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte(headBucket)).Put([]byte(seal.HeadKey), seal.WrapHead(h))
	}
}

func TestRefusedFileIsUntouched(t *testing.T) {
	good, records := sample(t)
	page := os.Getpagesize()
	with := func(offset int, patch ...byte) []byte {
		return slices.Concat(good[:offset], patch, good[offset+len(patch):])
	}
	edited := func(change func(*bbolt.Tx) error) []byte {
		dir := t.TempDir()
		harness.WriteFile(t, dir+"/state.db", string(good))
		return edit(t, dir, change)
	}
	value := bytes.Index(good, records[0].Value)
	for name, c := range map[string]struct {
		file []byte
		says string
	}{
		"newer":       {edited(setHead(head{Format: store.Format + 1})), "newer Ferro"},
		"empty":       {nil, "damaged"},
		"garbage":     {storetest.Many(1, 1<<16)[0].Value, "damaged"},
		"truncated":   {good[:4*page], "cut short"},
		"first meta":  {with(0, make([]byte, page)...), "damaged"},
		"second meta": {with(page, make([]byte, page)...), "damaged"},
		"zeroed page": {with(value/page*page, make([]byte, page)...), "damaged"},
		"flipped bit": {with(value, good[value]^1), "checksum"},
		"lost record": {edited(func(tx *bbolt.Tx) error { return tx.Bucket([]byte(recordsBucket)).Delete([]byte("wide")) }), "missing"},
		"no head":     {edited(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte(headBucket)) }), "missing"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := harness.WriteFile(t, dir+"/state.db", string(c.file))
			storetest.Refused(t, open(t, dir), path, c.says)
			if !bytes.Equal(harness.Must(os.ReadFile(path))(t), c.file) {
				t.Fatal("the file was changed")
			}
		})
	}
}

func TestFlippedBitIsRefusedOrHarmless(t *testing.T) {
	file, want := sample(t)
	sound, _, _ := parse(file)
	for i := range file {
		if i%os.Getpagesize() > 256 && i%37 != 0 { // The structure is at the start of each page.
			continue
		}
		file[i] ^= 1 << (i % 8)
		if h, got, err := parse(file); err == nil {
			if storetest.Equal(t, got, want...); h != sound {
				t.Fatalf("a flip in byte %d made the head %v", i, h)
			}
		}
		file[i] ^= 1 << (i % 8)
	}
}

// deepDatabase has pages so small that a few records make a deep tree.
func deepDatabase(t testing.TB) (db *database, read func() []byte) {
	path, small := t.TempDir()+"/state.db", options
	small.PageSize, small.NoSync, small.NoGrowSync = 256, true, true
	db = &database{harness.Must(bbolt.Open(path, 0o600, &small))(t), head{Format: store.Format}}
	t.Cleanup(func() { db.Close() })
	return db, func() []byte { return harness.Must(os.ReadFile(path))(t) }
}

func TestAllThatBboltWritesIsSound(t *testing.T) {
	db, read := deepDatabase(t)
	random, pool := rand.New(rand.NewPCG(1, 2)), storetest.Many(500, 400)
	for range 300 {
		start, deletes := random.IntN(len(pool)), random.IntN(5)
		batch := slices.Clone(pool[start:min(start+random.IntN(1<<random.IntN(10)), len(pool))])
		for i, r := range batch {
			if batch[i].Value = r.Value[:random.IntN(400)>>random.IntN(8)]; random.IntN(4) < deletes {
				batch[i].Value = nil
			}
		}
		harness.Must(0, db.commit(batch))(t)
		if _, _, err := parse(read()); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, count := range []int{0, 1, 30} {
		db, read := deepDatabase(f)
		harness.Must(0, db.commit(storetest.Many(count, 20)))(f)
		f.Add(read())
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, _, err := parse(file); err != nil && seal.Refusal("", err) == nil {
			t.Fatal(err)
		}
	})
}

func TestFilesArePrivate(t *testing.T) {
	dir := t.TempDir()
	harness.WriteFile(t, dir+"/state.db.new", "left by a crash")
	storetest.Lead(t, open(t, dir))
	var got []string
	for _, entry := range harness.Must(os.ReadDir(dir))(t) {
		got = append(got, fmt.Sprintf("%s %o", entry.Name(), harness.Must(entry.Info())(t).Mode()))
	}
	if !slices.Equal(got, []string{"state.db 600", "state.reserve 600"}) {
		t.Fatal(got)
	}
}

func TestEpochOutlastsAClockSetBack(t *testing.T) {
	const future = 1 << 60
	dir := t.TempDir()
	storetest.Lead(t, open(t, dir)).End()
	edit(t, dir, setHead(head{Format: store.Format, Epoch: future}))
	for want := int64(future + 1); want <= future+2; want++ {
		term := storetest.Lead(t, open(t, dir))
		if term.End(); term.Epoch() != want {
			t.Fatalf("the epoch is %d, want %d", term.Epoch(), want)
		}
	}
}

func TestBatchThatFailsLeavesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	term := storetest.Lead(t, s)
	storetest.Says(t, term.Save(append(storetest.Many(100, 10), storetest.Put(string(bytes.Repeat([]byte("z"), 1<<16)), ""))), "key too large")
	term.End()
	storetest.Equal(t, storetest.Lead(t, s).Records())
}

func BenchmarkFirstLead(b *testing.B) {
	for b.Loop() {
		storetest.Lead(b, open(b, b.TempDir())).End()
	}
}

func BenchmarkLead(b *testing.B) { storetest.BenchmarkLead(b, open(b, b.TempDir())) }
func BenchmarkSave(b *testing.B) { storetest.BenchmarkSave(b, open(b, b.TempDir())) }
