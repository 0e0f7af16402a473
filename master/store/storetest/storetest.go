// Package storetest holds the tests that every store must pass.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferro-launch/ferro/master/store"
)

// patience is only ever reached by a failure.
const patience = 2 * time.Minute

// An Opener opens the same store each time that it is called.
type Opener func() store.Store

// Run tests a kind of store. Each call of fresh gives an empty one.
func Run(t *testing.T, fresh func(*testing.T) Opener) {
	for name, test := range map[string]func(*testing.T, Opener){
		"Batches": batches, "Copies": copies, "LargeBatch": largeBatch, "RandomBatches": randomBatches,
		"Epochs": epochs, "OneLeader": oneLeader, "Ending": ending,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

// Lead begins a term, with a context that then ends. The store is closed when the test is over.
func Lead(t testing.TB, s store.Store) store.Term {
	t.Helper()
	t.Cleanup(func() { s.Close() })
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	term, err := s.Lead(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return term
}

// Refused fails unless Lead returns an error that holds all of the words. It closes the store.
func Refused(t testing.TB, s store.Store, words ...string) {
	t.Helper()
	defer s.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := s.Lead(ctx)
	Says(t, err, words...)
}

// Says fails unless err holds all of the words.
func Says(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got the error %v, want one with %q", err, word)
		}
	}
}

// Save fails unless the records are saved.
func Save(t testing.TB, term store.Term, records ...store.Record) {
	t.Helper()
	if err := term.Save(records); err != nil {
		t.Fatal(err)
	}
}

// Put returns a record that sets a key.
func Put(key, value string) store.Record { return store.Record{Key: key, Value: []byte(value)} }

// Many returns records in order of their keys, with random values of one size.
func Many(count, size int) []store.Record {
	random := rand.NewChaCha8([32]byte{byte(count), byte(size)})
	records := make([]store.Record, count)
	for i := range records {
		records[i] = store.Record{Key: fmt.Sprintf("many/%06d", i), Value: make([]byte, size)}
		_, _ = random.Read(records[i].Value)
	}
	return records
}

// Equal fails unless the records are the same, with no nil value.
func Equal(t testing.TB, got []store.Record, want ...store.Record) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d records, want %d", len(got), len(want))
	}
	for i, r := range got {
		if r.Key != want[i].Key || r.Value == nil || !bytes.Equal(r.Value, want[i].Value) {
			t.Fatalf("record %d is %q=%.40q (nil: %t), want %q=%.40q", i, r.Key, r.Value, r.Value == nil, want[i].Key, want[i].Value)
		}
	}
}

// Ended waits until a term is over, and fails if it can still save.
func Ended(t testing.TB, term store.Term) {
	t.Helper()
	select {
	case <-term.Done():
	case <-time.After(patience):
		t.Fatal("the term has not ended")
	}
	if term.Leading() || term.Save([]store.Record{Put("late", "")}) == nil {
		t.Fatal("a term that has ended still leads")
	}
}

// session runs one term on a store that it opens and closes.
func session(t *testing.T, open Opener, use func(store.Term)) {
	t.Helper()
	s := open()
	use(Lead(t, s))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}

func batches(t *testing.T, open Opener) {
	session(t, open, func(term store.Term) {
		Equal(t, term.Records())
		if err := term.Room(); err != nil {
			t.Fatal(err)
		}
		Save(t, term)
		Save(t, term, Put("z", "1"), Put("gone", "1"), Put("empty", ""), Put("\xff\x00/", "odd"), Put("head", "mine"), Put("z", "2"))
		Save(t, term, store.Record{Key: "gone"}, store.Record{Key: "never"})
		Save(t, term, Put("brief", "1"), store.Record{Key: "brief"}, store.Record{Key: "back"}, Put("back", "1"))
	})
	session(t, open, func(term store.Term) {
		Equal(t, term.Records(), Put("back", "1"), Put("empty", ""), Put("head", "mine"), Put("z", "2"), Put("\xff\x00/", "odd"))
	})
}

func copies(t *testing.T, open Opener) {
	session(t, open, func(term store.Term) {
		r := Put("key", "value")
		Save(t, term, r)
		clear(r.Value)
	})
	session(t, open, func(term store.Term) { clear(term.Records()[0].Value) })
	session(t, open, func(term store.Term) { Equal(t, term.Records(), Put("key", "value")) })
}

func largeBatch(t *testing.T, open Opener) {
	want := append(Many(100_001, 8), store.Record{Key: strings.Repeat("z", 32<<10), Value: Many(1, 4<<20)[0].Value})
	batch := slices.Clone(want)
	slices.Reverse(batch)
	session(t, open, func(term store.Term) { Save(t, term, batch...) })
	session(t, open, func(term store.Term) { Equal(t, term.Records(), want...) })
}

func randomBatches(t *testing.T, open Opener) {
	random, pool, model := rand.New(rand.NewPCG(1, 2)), Many(1, 1<<16)[0].Value, map[string]store.Record{}
	for range 10 {
		session(t, open, func(term store.Term) {
			var want []store.Record
			for _, key := range slices.Sorted(maps.Keys(model)) {
				want = append(want, model[key])
			}
			Equal(t, term.Records(), want...)
			for range random.IntN(30) {
				batch := make([]store.Record, random.IntN(40))
				for i := range batch {
					r := &batch[i]
					r.Key = fmt.Sprint(random.IntN(300))
					if delete(model, r.Key); random.IntN(4) > 0 {
						r.Value = pool[random.IntN(1<<15):][:random.IntN(1<<random.IntN(16))]
						model[r.Key] = *r
					}
				}
				Save(t, term, batch...)
			}
		})
	}
}

func epochs(t *testing.T, open Opener) {
	var terms []store.Term
	for range 2 {
		s := open()
		for range 2 {
			term := Lead(t, s)
			term.End()
			terms = append(terms, term)
		}
		s.Close()
	}
	for i, term := range terms[1:] {
		if before := terms[i]; before.Epoch() <= 0 || term.Epoch() <= before.Epoch() || term.Cluster() == "" || term.Cluster() != before.Cluster() {
			t.Fatalf("epoch %d of %q follows epoch %d of %q", term.Epoch(), term.Cluster(), before.Epoch(), before.Cluster())
		}
	}
}

func oneLeader(t *testing.T, open Opener) {
	s := open()
	first := Lead(t, s)
	ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
	defer cancel()
	if _, err := s.Lead(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("a second Lead returned %v", err)
	}
	Save(t, first, Put("key", "first"))
	go first.End()
	second := Lead(t, s)
	if first.Leading() {
		t.Fatal("two terms lead")
	}
	Equal(t, second.Records(), Put("key", "first"))
	first.End()
	Save(t, second, Put("key", "second"))
}

func ending(t *testing.T, open Opener) {
	s := open()
	term := Lead(t, s)
	if !term.Leading() {
		t.Fatal("a new term does not lead")
	}
	term.End()
	term.End()
	Ended(t, term)
	term = Lead(t, s)
	Equal(t, term.Records())
	s.Close()
	Ended(t, term)
}
